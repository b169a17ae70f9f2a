// SPDX-License-Identifier: GPL-2.0
#include <linux/module.h>

__thread int each_thread_has_one = 1;

MODULE_LICENSE("GPL");
