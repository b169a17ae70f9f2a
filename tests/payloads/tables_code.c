// SPDX-License-Identifier: GPL-2.0
/* The tables that describe code: what the kernel patches, and where it may trap. */
#include <linux/module.h>
#include <linux/uaccess.h>
#include <asm/alternative.h>

#include "tables.h"

#ifdef CONFIG_ARM64
#define SET(value)	"mov %w0, #" #value
#define PRESENT		ARM64_ALWAYS_SYSTEM
#define ABSENT		ARM64_WORKAROUND_CAVIUM_27456
#define REWRITE		"ldr w9, [%1]\n1: str w9, [%1]"
#define SCRATCH		"x9"
#define FIXUP		_ASM_EXTABLE_KACCESS_ERR(1b, 2b, wzr)
#else
#define SET(value)	"movl $" #value ", %0"
#define PRESENT		X86_FEATURE_ALWAYS
#define ABSENT		ALT_NOT(X86_FEATURE_ALWAYS)
#define REWRITE		"1: orl $0, (%1)"
#define SCRATCH		"cc"
#define FIXUP		_ASM_EXTABLE(1b, 2b)
#endif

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

	asm(ALTERNATIVE(SET(0), SET(1), PRESENT) : "=r"(taken));
	return taken;
}

int tables_alternative_not_taken(void)
{
	int taken;

	asm(ALTERNATIVE(SET(0), SET(1), ABSENT) : "=r"(taken));
	return taken;
}

/* Writes without changing anything. Only the exception table lets it survive a fault. */
noinline bool tables_can_write(int *address)
{
	int written = 0;

	asm volatile(REWRITE "\n" SET(1) "\n2:\n" FIXUP
		     : "+r"(written) : "r"(address) : "memory", SCRATCH);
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
