// SPDX-License-Identifier: GPL-2.0
/* Needs no GPL-only symbol, so that tests can change its licence. */
#include <linux/module.h>

#include <rsloader/payload.h>

static char *library, *symbol;
module_param(library, charp, 0444);
module_param(symbol, charp, 0444);

static bool device_first;
module_param(device_first, bool, 0444);

static long value, device;
module_param(value, long, 0444);
module_param(device, long, 0444);

static int __init plugin_init(void)
{
	int *address;

	if (device_first)
		rsloader_device();
	address = dlsym(dlopen(library), symbol);
	value = address ? *address : 0;
	device = PTR_ERR_OR_ZERO(rsloader_device());
	return 0;
}
module_init(plugin_init);

static void __exit plugin_exit(void)
{
}
module_exit(plugin_exit);

MODULE_DESCRIPTION("Looks one symbol up, and never closes its module");
MODULE_LICENSE("GPL");
