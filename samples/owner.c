// SPDX-License-Identifier: GPL-2.0
/*
 * Takes memory and periodic work for a device of its own, and has no exit
 * function: both are released for it.
 *
 *	cat owner.o > /dev/rsloader; sleep 2; rmmod owner
 */
#include <linux/device.h>
#include <linux/devm-helpers.h>
#include <linux/module.h>

#include <rsloader/payload.h>

struct heart {
	struct device *device;
	struct delayed_work work;
	unsigned int beats;
};

static void beat(struct work_struct *work)
{
	struct heart *heart = container_of(work, struct heart, work.work);

	dev_info(heart->device, "beat %u\n", ++heart->beats);
	schedule_delayed_work(&heart->work, HZ / 2);
}

static int __init owner_init(void)
{
	struct device *device = rsloader_device();
	struct heart *heart;
	int error;

	if (IS_ERR(device))
		return PTR_ERR(device);

	heart = devm_kzalloc(device, sizeof(*heart), GFP_KERNEL);
	if (!heart)
		return -ENOMEM;
	heart->device = device;

	error = devm_delayed_work_autocancel(device, &heart->work, beat);
	if (error)
		return error;

	schedule_delayed_work(&heart->work, 0);
	return 0;
}
module_init(owner_init);

MODULE_DESCRIPTION("Leaves its cleaning up to devres");
MODULE_LICENSE("GPL");
