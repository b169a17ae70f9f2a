// SPDX-License-Identifier: GPL-2.0
/* Has two imports and touches neither in init, so tests can rename them to anything. */
#include <linux/module.h>

#include <rsloader/stamp.h>

extern int provider_first, provider_second;

module_param_named(first, provider_first, int, 0444);
module_param_named(second, provider_second, int, 0444);

MODULE_DESCRIPTION("Shows two imports as its parameters");
MODULE_LICENSE("GPL");
