// SPDX-License-Identifier: GPL-2.0
/* The tables that describe code: what the kernel patches, and where it may trap. */
#include <asm/alternative.h>
#include <asm/asm.h>
#include <asm/cpufeatures.h>
#include <linux/module.h>

#include "tables.h"

DEFINE_STATIC_KEY_FALSE(tables_key);
EXPORT_SYMBOL_GPL(tables_key);

int tables_one(void)
{
	return 1;
}
EXPORT_SYMBOL_NS_GPL(tables_one, "TABLES");

static int tables_two(void)
{
	return 2;
}

DEFINE_STATIC_CALL(tables_call, tables_one);
EXPORT_STATIC_CALL_GPL(tables_call);

int tables_alternative_taken(void)
{
	int taken;

	asm(ALTERNATIVE("movl $0, %0", "movl $1, %0", X86_FEATURE_ALWAYS) : "=r"(taken));
	return taken;
}

int tables_alternative_not_taken(void)
{
	int taken;

	asm(ALTERNATIVE("movl $0, %0", "movl $1, %0", ALT_NOT(X86_FEATURE_ALWAYS)) : "=r"(taken));
	return taken;
}

/* Writes without changing anything. Only the exception table lets it survive a fault. */
noinline bool tables_can_write(int *address)
{
	int written = 0;

	asm volatile("1: orl $0, (%1)\n"
		     "   movl $1, %0\n"
		     "2:\n"
		     _ASM_EXTABLE(1b, 2b)
		     : "+r"(written) : "r"(address) : "memory", "cc");
	return written;
}

noinline void tables_warn(void)
{
	WARN(true, "tables: warning on request\n");
	/* Not a tail call, so that this function is in the backtrace. */
	barrier();
}

static int switch_set(const char *text, const struct kernel_param *param)
{
	bool on;
	int error = kstrtobool(text, &on);

	if (error)
		return error;
	if (on)
		static_branch_enable(&tables_key);
	else
		static_branch_disable(&tables_key);
	static_call_update(tables_call, on ? &tables_two : &tables_one);
	return 0;
}

static const struct kernel_param_ops switch_ops = { .set = switch_set };
module_param_cb(switched, &switch_ops, NULL, 0200);

static int warn_set(const char *text, const struct kernel_param *param)
{
	tables_warn();
	return 0;
}

static const struct kernel_param_ops warn_ops = { .set = warn_set };
module_param_cb(warn, &warn_ops, NULL, 0200);
