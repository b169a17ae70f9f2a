// SPDX-License-Identifier: GPL-2.0
/* A platform device for the payload `bound`. */
#include <linux/module.h>
#include <linux/platform_device.h>

static struct platform_device *device;

static int __init socket_init(void)
{
	device = platform_device_register_simple("bound", PLATFORM_DEVID_NONE, NULL, 0);
	return PTR_ERR_OR_ZERO(device);
}
module_init(socket_init);

static void __exit socket_exit(void)
{
	platform_device_unregister(device);
}
module_exit(socket_exit);

MODULE_DESCRIPTION("A device without a driver of its own");
MODULE_LICENSE("GPL");
