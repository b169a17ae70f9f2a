// SPDX-License-Identifier: GPL-2.0
/*
 * Calls a function and reads a variable that the kernel does not export. This
 * is for debugging, and taints the kernel. census.symvers tells modpost of both.
 *
 *	rsloader run census.o
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/module.h>
#include <linux/sched/stat.h>

#include <rsloader/payload.h>

MODULE_INFO(import_kallsyms, "nr_processes");
MODULE_INFO(import_kallsyms, "nr_threads");

int rsloader_main(void)
{
	pr_info("%d processes, %d threads\n", nr_processes(), nr_threads);
	return 0;
}

MODULE_DESCRIPTION("Counts tasks with the kernel's own unexported counters");
MODULE_LICENSE("GPL");
