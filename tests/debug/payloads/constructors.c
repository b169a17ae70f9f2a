// SPDX-License-Identifier: GPL-2.0
#include <linux/module.h>

static char order[8];
module_param_string(order, order, sizeof(order), 0444);

/* Defined out of order, each in a section of its own until the final link sorts them. */
static void __attribute__((constructor)) last(void)
{
	strlcat(order, "c", sizeof(order));
}

static void __attribute__((constructor(300))) second(void)
{
	strlcat(order, "b", sizeof(order));
}

static void __attribute__((constructor(200))) first(void)
{
	strlcat(order, "a", sizeof(order));
}

static int __init constructors_init(void)
{
	strlcat(order, "i", sizeof(order));
	return 0;
}
module_init(constructors_init);

static void __exit constructors_exit(void)
{
}
module_exit(constructors_exit);

MODULE_DESCRIPTION("Records the order of its constructors and init");
MODULE_LICENSE("GPL");
