/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Include this in one source file of a module to stamp its bare .o with what
 * modpost would add: its name and the kernel that it was built for. The .o
 * can then be stripped of its debug data, or loaded where signatures count.
 * The .ko that Kbuild makes from a stamped .o loads as ever.
 */
#ifndef _RSLOADER_STAMP_H
#define _RSLOADER_STAMP_H

#include <linux/module.h>

#define INCLUDE_VERMAGIC
#include <linux/vermagic.h>

MODULE_INFO(name, KBUILD_MODNAME);
MODULE_INFO(vermagic, VERMAGIC_STRING);
#ifdef CONFIG_MITIGATION_RETPOLINE
MODULE_INFO(retpoline, "Y");
#endif

#endif /* _RSLOADER_STAMP_H */
