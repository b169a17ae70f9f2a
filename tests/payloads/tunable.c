// SPDX-License-Identifier: GPL-2.0
/* Nothing but a setting. */
#include <linux/module.h>

#include <rsloader/stamp.h>

static int level;
module_param(level, int, 0644);

MODULE_DESCRIPTION("Has a parameter that can be changed");
MODULE_LICENSE("GPL");
