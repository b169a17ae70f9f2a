// SPDX-License-Identifier: GPL-2.0
/* The kernel's reserve for the per-CPU data of modules holds this one once, and not twice. */
#include <linux/module.h>
#include <linux/percpu.h>

static DEFINE_PER_CPU(char [5000], counters) = { [4999] = 7 };

/* Copying it takes long enough for loads to overlap. */
char per_cpu_ballast[SZ_2M] = { 1 };

static int __init per_cpu_init(void)
{
	return this_cpu_read(counters[4999]) == 7 ? 0 : -EIO;
}
module_init(per_cpu_init);

static void __exit per_cpu_exit(void)
{
}
module_exit(per_cpu_exit);

MODULE_DESCRIPTION("Has 5,000 bytes of per-CPU data");
MODULE_LICENSE("GPL");
