// SPDX-License-Identifier: GPL-2.0
/* A driver for the device of the payload `socket`. */
#include <linux/module.h>
#include <linux/platform_device.h>

static struct platform_driver bound_driver = { .driver.name = "bound" };
module_platform_driver(bound_driver);

MODULE_DESCRIPTION("A driver without a device of its own");
MODULE_LICENSE("GPL");
