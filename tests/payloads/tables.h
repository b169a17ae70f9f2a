/* SPDX-License-Identifier: GPL-2.0 */
#ifndef TABLES_H
#define TABLES_H

#include <linux/jump_label.h>
#include <linux/percpu.h>
#include <linux/static_call.h>

/* Exported. */
int tables_add(int left, int right);
int tables_one(void);
DECLARE_STATIC_KEY_FALSE(tables_key);
DECLARE_STATIC_CALL(tables_call, tables_one);
DECLARE_PER_CPU(int, tables_counter);

/* Shared by the module's own files. */
int tables_alternative_taken(void);
int tables_alternative_not_taken(void);
bool tables_can_write(int *address);
void tables_warn(void);

#endif
