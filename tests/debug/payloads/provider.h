/* SPDX-License-Identifier: GPL-2.0 */
#ifndef PROVIDER_H
#define PROVIDER_H

#include <linux/jump_label.h>
#include <linux/percpu.h>
#include <linux/static_call.h>

/* The build in changed/ has other prototypes, and so other CRCs. */
#ifndef OPERAND
#define OPERAND int
#endif

OPERAND provider_add(OPERAND one, OPERAND other);
OPERAND provider_negate(OPERAND value);
int provider_unchanged(void);
/* Too long for __versions: only the extended table can hold its CRC. */
OPERAND provider_with_a_name_that_is_longer_than_a_basic_version_entry(void);

DECLARE_PER_CPU(int, provider_calls);
DECLARE_STATIC_KEY_FALSE(provider_ready);
DECLARE_STATIC_CALL(provider_call, provider_unchanged);

int middle_double(int value);

#endif
