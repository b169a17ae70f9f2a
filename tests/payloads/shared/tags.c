// SPDX-License-Identifier: GPL-2.0
#include <linux/module.h>
#include <linux/slab.h>

/* With CONFIG_MEM_ALLOC_PROFILING each allocation has a tag. */
static __used void *allocate(void)
{
	return kmalloc(8, GFP_KERNEL);
}

MODULE_LICENSE("GPL");
