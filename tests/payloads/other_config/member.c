// SPDX-License-Identifier: GPL-2.0
#define CONFIG_DEBUG_MUTEXES 1

#include <linux/module.h>
#include <linux/seq_file.h>

static __used void unused(struct seq_file *file)
{
	seq_putc(file, 0);
}

MODULE_DESCRIPTION("Has the members that follow a mutex elsewhere");
MODULE_LICENSE("GPL");
