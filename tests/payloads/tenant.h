/* SPDX-License-Identifier: GPL-2.0 */
/* A user of <rsloader/payload.h> that does what its parameters say. */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/async.h>
#include <linux/delay.h>
#include <linux/device.h>
#include <linux/kthread.h>
#include <linux/module.h>

#include <rsloader/payload.h>
#include <rsloader/stamp.h>

static int result, status;
module_param(result, int, 0444);
module_param(status, int, 0444);

static bool device, by_kthread_exit;
module_param(device, bool, 0444);
module_param(by_kthread_exit, bool, 0444);

static unsigned int run_us = UINT_MAX;
module_param(run_us, uint, 0444);

static char *init_opens, *main_opens;
module_param(init_opens, charp, 0444);
module_param(main_opens, charp, 0444);

/* The last handle, and the answer to the last call: a symbol's is its value. */
static void *handle;
static long answer;
module_param(answer, long, 0444);

static void say_released(void *data)
{
	pr_info("released; the device is now %ld\n", PTR_ERR(rsloader_device()));
}

static int take_device(void)
{
	struct device *own = rsloader_device();

	if (IS_ERR(own))
		return PTR_ERR(own);
	if (own != rsloader_device() || !devm_kmalloc(own, 1 << 16, GFP_KERNEL))
		return -ENOMEM;
	return devm_add_action_or_reset(own, say_released, NULL);
}

static long open_module(const char *name)
{
	void *last = handle, *opened = dlopen(name);

	handle = opened ?: last;
	return !opened ? 0 : opened == last ? 2 : 1;
}

static void open_asynchronously(void *name, async_cookie_t cookie)
{
	answer = open_module(name);
}

static int call_set(const char *text, const struct kernel_param *param)
{
	if (str_has_prefix(text, "open ")) {
		answer = open_module(text + strlen("open "));
	} else if (str_has_prefix(text, "async ")) {
		async_schedule(open_asynchronously, (void *)text + strlen("async "));
		async_synchronize_full();
	} else if (str_has_prefix(text, "symbol ")) {
		int *value = dlsym(handle, text + strlen("symbol "));

		answer = value ? *value : 0;
	} else {
		answer = sysfs_streq(text, "close") ? dlclose(handle) : take_device();
	}
	return 0;
}

static const struct kernel_param_ops call_ops = { .set = call_set };
module_param_cb(call, &call_ops, NULL, 0200);

static int __init tenant_init(void)
{
	int error = device ? take_device() : 0;

	if (init_opens)
		answer = open_module(init_opens);
	pr_info("init\n");
	return error ?: result;
}
module_init(tenant_init);

static int __maybe_unused tenant_main(void)
{
	u64 end = ktime_get_ns() + (u64)run_us * NSEC_PER_USEC;

	if (main_opens)
		answer = open_module(main_opens);
	pr_info("main runs as %s\n", current->comm);
	while (!kthread_should_stop() && ktime_get_ns() < end)
		usleep_range(100, run_us == UINT_MAX ? 20000 : 200);
	/* Late, so that an unload that did not wait would show. */
	if (kthread_should_stop() && run_us == UINT_MAX)
		msleep(200);
	pr_info("main ends\n");
	if (by_kthread_exit)
		kthread_exit(status);
	return status;
}

static void __maybe_unused tenant_exit(void)
{
	pr_info("exit\n");
}

MODULE_DESCRIPTION("Uses rsloader's services as it is told");
