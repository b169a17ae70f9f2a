/* SPDX-License-Identifier: GPL-2.0 */
/* The part of helpers.c that differs between kernel series. See series.rs. */

#include <linux/fs_struct.h>
#include <linux/sched/task.h>
#include <linux/version.h>

#if LINUX_VERSION_CODE >= KERNEL_VERSION(7, 3, 0)
/* Kernel threads have an empty root, and must ask for that of the first process. */
#define first_fs() userspace_init_fs
#else
#define first_fs() init_task.fs
#define scoped_with_init_fs()
#endif

int rsloader_call_with_init_fs(int (*function)(void))
{
	int status;

	scoped_with_init_fs()
		status = function();
	return status;
}
