// SPDX-License-Identifier: GPL-2.0
/*
 * A program: it needs no init and no exit function.
 *
 *	rsloader run ticker.o ticks=3
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/kthread.h>
#include <linux/module.h>

#include <rsloader/payload.h>

static unsigned int ticks = UINT_MAX;
module_param(ticks, uint, 0444);
MODULE_PARM_DESC(ticks, "How often to tick before ending");

int rsloader_main(void)
{
	for (unsigned int i = 0; i < ticks; i++) {
		if (kthread_should_stop()) {
			pr_info("stopped\n");
			break;
		}
		pr_info("tick %u\n", i + 1);
		/* A request to stop ends this sleep. */
		schedule_timeout_interruptible(HZ / 2);
	}
	return 0;
}

MODULE_DESCRIPTION("Ticks in a thread of its own");
MODULE_LICENSE("GPL");
