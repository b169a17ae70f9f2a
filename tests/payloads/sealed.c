// SPDX-License-Identifier: GPL-2.0
/* Calls one unexported function, and holds the address of something that tests can rename. */
#include <linux/module.h>
#include <linux/sched/stat.h>

MODULE_INFO(import_kallsyms, "nr_processes");
MODULE_INFO(import_kallsyms, "nr_threads");
MODULE_INFO(import_kallsyms, "nr_running");

static int __init sealed_init(void)
{
	pr_info("sealed: %d processes, %d threads\n", nr_processes(), nr_threads);
	return 0;
}
module_init(sealed_init);

static void __exit sealed_exit(void)
{
}
module_exit(sealed_exit);

MODULE_DESCRIPTION("Imports through kallsyms from a shared object");
MODULE_LICENSE("GPL");
