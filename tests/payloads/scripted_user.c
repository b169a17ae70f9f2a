// SPDX-License-Identifier: GPL-2.0
/* Fails if it runs before scripted's init has ended. */
#include <linux/module.h>

#include <rsloader/stamp.h>

extern int scripted_is_ready;

static int __init scripted_user_init(void)
{
	return scripted_is_ready ? 0 : -ETIME;
}
module_init(scripted_user_init);

static void __exit scripted_user_exit(void)
{
}
module_exit(scripted_user_exit);

MODULE_DESCRIPTION("Depends on scripted");
MODULE_LICENSE("GPL");
