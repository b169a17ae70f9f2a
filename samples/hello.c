// SPDX-License-Identifier: GPL-2.0
/*
 * An ordinary module, with one export for world.c:
 *
 *	cat hello.o > /dev/rsloader
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/module.h>

#include "hello.h"

void hello_greet(const char *who)
{
	pr_info("Hello, %s!\n", who);
}
EXPORT_SYMBOL_GPL(hello_greet);

static int __init hello_init(void)
{
	hello_greet("kernel");
	return 0;
}
module_init(hello_init);

static void __exit hello_exit(void)
{
	pr_info("Goodbye\n");
}
module_exit(hello_exit);

MODULE_DESCRIPTION("Says hello, and exports the function that does");
MODULE_LICENSE("GPL");
