// SPDX-License-Identifier: GPL-2.0
/* A parameter of each kind. */
#include <linux/module.h>

static int number = -1;
module_param(number, int, 0644);

static bool flag;
module_param(flag, bool, 0644);

static char *text = "default";
module_param(text, charp, 0644);

static char fixed[8] = "fixed";
module_param_string(fixed, fixed, sizeof(fixed), 0444);

static unsigned short list[3];
static unsigned int list_length;
module_param_array(list, ushort, &list_length, 0444);

static unsigned long long wide;
module_param_named(two_words, wide, ullong, 0444);

/* Not in sysfs, so its storage may go with the init memory. */
static int early __initdata;
module_param(early, int, 0);
