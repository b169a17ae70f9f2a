// SPDX-License-Identifier: GPL-2.0
/*
 * A character device that keeps its module loaded while it is open:
 *
 *	cat pin.o > /dev/rsloader
 *	cat /dev/pin
 *	rmmod pin < /dev/pin	# refused: in use
 */
#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/module.h>

static ssize_t pin_read(struct file *file, char __user *to, size_t size, loff_t *position)
{
	char text[32];
	int length = scnprintf(text, sizeof(text), "references: %d\n",
			       module_refcount(THIS_MODULE));

	return simple_read_from_buffer(to, size, position, text, length);
}

static const struct file_operations pin_operations = {
	/* Each open file holds a reference to its owner. */
	.owner = THIS_MODULE,
	.read = pin_read,
};

static struct miscdevice pin_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "pin",
	.fops = &pin_operations,
};
module_misc_device(pin_device);

MODULE_DESCRIPTION("A device that pins its module while it is open");
MODULE_LICENSE("GPL");
