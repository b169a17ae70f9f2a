// SPDX-License-Identifier: GPL-2.0
/*
 * A module of several files with an entry in every table that a loader hands to
 * the kernel. Reading its parameter `state` exercises them, and says what happened.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/module.h>
#include <linux/sched.h>
#include <linux/srcu.h>
#include <linux/sysfs.h>
#include <trace/events/power.h>

#include <rsloader/stamp.h>

#include "tables.h"

#define CREATE_TRACE_POINTS
#include "tables_trace.h"

EXPORT_TRACEPOINT_SYMBOL_GPL(tables_sum);

DEFINE_STATIC_SRCU(tables_srcu);

static int writable;
static int sealed __ro_after_init;
static const int constant = 3;
static int seed __initdata = 41;
static int zeroes[1024];

noinline int tables_add(int left, int right)
{
	pr_debug("adding %d and %d\n", left, right);
	trace_tables_sum(left + right);
	return left + right;
}
EXPORT_SYMBOL(tables_add);

/* A shared object cannot define per-CPU variables. */
#ifndef __PIC__
DEFINE_PER_CPU(int, tables_counter) = 7;
EXPORT_PER_CPU_SYMBOL(tables_counter);

static int counter_total(void)
{
	int cpu, total = 0;

	this_cpu_inc(tables_counter);
	for_each_possible_cpu(cpu)
		total += per_cpu(tables_counter, cpu);
	return total;
}
#endif

static int pass_through_srcu(void)
{
	srcu_read_unlock(&tables_srcu, srcu_read_lock(&tables_srcu));
	synchronize_srcu_expedited(&tables_srcu);
	return 1;
}

static int state_get(char *buffer, const struct kernel_param *param)
{
	int length = 0;

#define SHOW(name, value) (length += sysfs_emit_at(buffer, length, name "=%d\n", (int)(value)))
	/* A static call of the kernel's, whose key is not exported. */
	cond_resched();
	SHOW("sum", tables_add(2, 3));
#ifndef __PIC__
	SHOW("counter", counter_total());
#endif
	SHOW("alternative_taken", tables_alternative_taken());
	SHOW("alternative_not_taken", tables_alternative_not_taken());
	SHOW("own_key", static_branch_unlikely(&tables_key));
	SHOW("imported_key", trace_suspend_resume_enabled());
	SHOW("call", static_call(tables_call)());
	SHOW("srcu", pass_through_srcu());
	SHOW("sealed", sealed);
	SHOW("bss_is_zero", !memchr_inv(zeroes, 0, sizeof(zeroes)));
	SHOW("can_write_data", tables_can_write(&writable));
	SHOW("can_write_sealed", tables_can_write(&sealed));
	SHOW("can_write_rodata", tables_can_write((int *)&constant));
	SHOW("can_write_text", tables_can_write((int *)tables_add));
	return length;
}

static const struct kernel_param_ops state_ops = { .get = state_get };
module_param_cb(state, &state_ops, NULL, 0444);

static int __init tables_init(void)
{
	/* Init code has sites of its own in the tables, which go when it does. */
	if (static_branch_unlikely(&tables_key) || !tables_can_write(&sealed))
		return -EIO;
	sealed = READ_ONCE(seed) + static_call(tables_call)();
	OPTIMIZER_HIDE_VAR(zeroes[0]);
	pr_debug("debugging init\n");
	pr_info("init\n");
	return 0;
}
module_init(tables_init);

static void __exit tables_exit(void)
{
	pr_info("exit\n");
}
module_exit(tables_exit);

MODULE_DESCRIPTION("Uses every table");
MODULE_VERSION("1.2.3");
MODULE_LICENSE("GPL");
