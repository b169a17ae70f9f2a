// SPDX-License-Identifier: GPL-2.0
#include <linux/module.h>

#include "provider.h"

DEFINE_PER_CPU(int, provider_calls);
EXPORT_PER_CPU_SYMBOL_GPL(provider_calls);

DEFINE_STATIC_KEY_FALSE(provider_ready);
EXPORT_SYMBOL_GPL(provider_ready);

DEFINE_STATIC_CALL(provider_call, provider_unchanged);
EXPORT_STATIC_CALL_GPL(provider_call);

OPERAND provider_add(OPERAND one, OPERAND other)
{
	return one + other;
}
EXPORT_SYMBOL_NS_GPL(provider_add, "PROVIDER");

OPERAND provider_negate(OPERAND value)
{
	return -value;
}
EXPORT_SYMBOL(provider_negate);

int provider_unchanged(void)
{
	return 7;
}
EXPORT_SYMBOL_GPL(provider_unchanged);

OPERAND provider_with_a_name_that_is_longer_than_a_basic_version_entry(void)
{
	return 11;
}
EXPORT_SYMBOL_GPL(provider_with_a_name_that_is_longer_than_a_basic_version_entry);

static int __init provider_init(void)
{
	static_branch_enable(&provider_ready);
	return 0;
}
module_init(provider_init);

static void __exit provider_exit(void)
{
}
module_exit(provider_exit);

MODULE_DESCRIPTION("Exports one symbol of each kind");
MODULE_LICENSE("GPL");
