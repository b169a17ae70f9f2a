// SPDX-License-Identifier: GPL-2.0
/* Imports one export of each kind from tables. */
#include <linux/module.h>
#include <linux/sysfs.h>

#include <rsloader/stamp.h>

#include "tables.h"
#include "tables_trace.h"

/* A shared object can import a per-CPU variable, but tables.so cannot export one. */
#ifdef __PIC__
#pragma weak tables_counter
#endif

static int counter(void)
{
	int __percpu *variable = &tables_counter;

	OPTIMIZER_HIDE_VAR(variable);
	return variable ? *per_cpu_ptr(variable, 0) : -1;
}

static int state_get(char *buffer, const struct kernel_param *param)
{
	trace_tables_sum(100);
	return sysfs_emit(buffer, "sum=%d\none=%d\nkey=%d\ncall=%d\ncounter=%d\n",
			  tables_add(20, 22), tables_one(), (int)static_branch_unlikely(&tables_key),
			  static_call(tables_call)(), counter());
}

static const struct kernel_param_ops state_ops = { .get = state_get };
module_param_cb(state, &state_ops, NULL, 0444);

MODULE_IMPORT_NS("TABLES");
MODULE_DESCRIPTION("Imports from tables; has neither init nor exit");
MODULE_LICENSE("GPL");
