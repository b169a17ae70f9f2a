/* SPDX-License-Identifier: GPL-2.0 */
/* The part of helpers.c that differs between kernel series. See series.rs. */

#include <linux/fs_struct.h>
#include <linux/sched/task.h>
#include <linux/version.h>

/* Opens @path from the root of the first process: a kernel thread may have none of its own. */
struct file *rsloader_open_path(const char *path)
{
	int flags = O_RDONLY | O_LARGEFILE | O_NONBLOCK | O_NOCTTY;
	struct file *file;

#if LINUX_VERSION_CODE >= KERNEL_VERSION(7, 3, 0)
	scoped_with_init_fs()
		file = filp_open(path, flags, 0);
#else
	struct path root;

	task_lock(&init_task);
	get_fs_root(init_task.fs, &root);
	task_unlock(&init_task);
	file = file_open_root(&root, path, flags, 0);
	path_put(&root);
#endif
	return file;
}
