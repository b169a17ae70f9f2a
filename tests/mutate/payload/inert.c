// SPDX-License-Identifier: GPL-2.0
/*
 * The payload `tables` with an init and an exit that do nothing. Whatever is done
 * to its tables, its own code cannot come to harm, so any harm is the loader's.
 */
#include <linux/error-injection.h>
#include <linux/kprobes.h>
#include <linux/module.h>
#include <linux/slab.h>

static int __init inert_init(void)
{
	return 0;
}
module_init(inert_init);

static void __exit inert_exit(void)
{
}
module_exit(inert_exit);

static noinline void *inert_allocate(void)
{
	return kmalloc(8, GFP_KERNEL);
}
NOKPROBE_SYMBOL(inert_allocate);
ALLOW_ERROR_INJECTION(inert_allocate, NULL);

/* Keep the functions, and with them their entries in the tables. */
#undef module_init
#undef module_exit
#define module_init(function) static void *kept_##function __used __refdata = function
#define module_exit module_init
#undef pr_fmt

#include "tables_main.c"
#include "tables_code.c"
#include "tables_params.c"
