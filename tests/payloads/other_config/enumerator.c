// SPDX-License-Identifier: GPL-2.0
#undef CONFIG_IOMMU_SUPPORT

#include <linux/module.h>
#include <linux/mm.h>

static __used void unused(struct pglist_data *node)
{
	mod_node_page_state(node, NR_FILE_PAGES, 0);
}

MODULE_DESCRIPTION("Numbers the statistics of a node otherwise");
MODULE_LICENSE("GPL");
