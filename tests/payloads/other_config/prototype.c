// SPDX-License-Identifier: GPL-2.0
#undef CONFIG_SLAB_BUCKETS

#include <linux/module.h>
#include <linux/slab.h>

static __used void *unused(size_t size, int node)
{
	return kmalloc_node(size, GFP_KERNEL, node);
}

MODULE_DESCRIPTION("Passes kmalloc one argument too few");
MODULE_LICENSE("GPL");
