// SPDX-License-Identifier: GPL-2.0
/* A module whose init does what its parameters say. */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/async.h>
#include <linux/delay.h>
#include <linux/kmod.h>
#include <linux/module.h>

#include <rsloader/stamp.h>

static int result;
module_param(result, int, 0644);
MODULE_PARM_DESC(result, "What init returns");

static bool hold;
module_param(hold, bool, 0644);
MODULE_PARM_DESC(hold, "Wait until this is cleared through sysfs");

static bool async;
module_param(async, bool, 0444);
MODULE_PARM_DESC(async, "Leave the waiting to an asynchronous function");

static int *nowhere;
static bool crash;
module_param(crash, bool, 0444);
MODULE_PARM_DESC(crash, "Oops at the end of init");

static char *request;
module_param(request, charp, 0444);
MODULE_PARM_DESC(request, "A module to ask for in init");

int scripted_is_ready;
EXPORT_SYMBOL(scripted_is_ready);

static void wait_for_release(void *data, async_cookie_t cookie)
{
	if (hold)
		pr_info("holding\n");
	while (READ_ONCE(hold))
		msleep(20);
	scripted_is_ready = 1;
}

static int __init scripted_init(void)
{
	pr_info("init\n");
	if (request)
		pr_info("request returned %d\n", request_module("%s", request));
	if (async)
		async_schedule(wait_for_release, NULL);
	else
		wait_for_release(NULL, 0);
	if (crash)
		WRITE_ONCE(*READ_ONCE(nowhere), 1);
	return READ_ONCE(result);
}
module_init(scripted_init);

static void __exit scripted_exit(void)
{
	WRITE_ONCE(hold, false);
	async_synchronize_full();
	pr_info("exit\n");
}
module_exit(scripted_exit);

MODULE_DESCRIPTION("Fails, crashes, waits or loads another module in init");
MODULE_LICENSE("GPL");
