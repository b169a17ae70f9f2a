// SPDX-License-Identifier: GPL-2.0
#include <linux/module.h>
#include <linux/percpu.h>

DEFINE_PER_CPU(int, each_cpu_has_one);

MODULE_LICENSE("GPL");
