// SPDX-License-Identifier: GPL-2.0
/*
 * Calls hello's export, so hello comes first and stays until world has gone:
 *
 *	cat hello.o world.o > /dev/rsloader
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/module.h>

#include "hello.h"

static int __init world_init(void)
{
	hello_greet("world");
	return 0;
}
module_init(world_init);

static void __exit world_exit(void)
{
	pr_info("Goodbye\n");
}
module_exit(world_exit);

MODULE_DESCRIPTION("Calls a function of another module");
MODULE_LICENSE("GPL");
