// SPDX-License-Identifier: GPL-2.0
#include <linux/module.h>
#include <linux/slab.h>

static void *blocks[3];

static int __init tagged_init(void)
{
	for (int i = 0; i < ARRAY_SIZE(blocks); i++)
		blocks[i] = kmalloc(1024, GFP_KERNEL);
	return 0;
}
module_init(tagged_init);

static void __exit tagged_exit(void)
{
	for (int i = 0; i < ARRAY_SIZE(blocks); i++)
		kfree(blocks[i]);
}
module_exit(tagged_exit);

MODULE_DESCRIPTION("Holds three allocations from one call site");
MODULE_LICENSE("GPL");
