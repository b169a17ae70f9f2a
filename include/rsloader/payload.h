/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What rsloader offers the modules that it loads. docs/programs.md is the manual.
 *
 * These functions may sleep. They work from the module's init until its exit
 * function returns, and fail in a module that another loader has loaded.
 */
#ifndef _RSLOADER_PAYLOAD_H
#define _RSLOADER_PAYLOAD_H

#include <linux/err.h>
#include <linux/module.h>

#include <rsloader/services.h>

/*
 * Define this to make the module a program. It runs in a thread of its own once
 * init has succeeded, and must return when kthread_should_stop() is true.
 */
int rsloader_main(void);

/* Weak, so that modpost does without rsloader's Module.symvers. */
extern const struct rsloader_services rsloader_services __weak;

static inline const struct rsloader_services *__rsloader(void)
{
	/* Code cannot hold an address that is far away or null on every machine. */
	static const struct rsloader_services *const address = &rsloader_services;

	return READ_ONCE(address);
}

/**
 * rsloader_device() - get the module's own device
 *
 * What the module takes for it with devm_*() is released after its exit
 * function, or when its init fails. So it needs no exit function.
 *
 * Return: the same device at each call, or an ERR_PTR(): -EPERM for a
 * proprietary module, -EOPNOTSUPP under another loader.
 */
static inline struct device *rsloader_device(void)
{
	return __rsloader() ? __rsloader()->device(THIS_MODULE) : ERR_PTR(-EOPNOTSUPP);
}

/**
 * dlopen() - hold a module, and load it first if need be
 * @name: its name, or the absolute path of its file
 *
 * An asynchronous function or probe can open only a loaded module, by its name.
 *
 * Return: a handle, which is the same for each open of one module, or NULL with
 * the reason in the kernel's log.
 */
static inline void *dlopen(const char *name)
{
	return __rsloader() ? __rsloader()->open(THIS_MODULE, name) : NULL;
}

/**
 * dlsym() - find an export of an open module, under the rules for imports
 * @handle: from dlopen()
 * @name: the symbol
 *
 * Return: its address, which is good while the module is open, or NULL with the
 * reason in the kernel's log.
 */
static inline void *dlsym(void *handle, const char *name)
{
	return __rsloader() ? __rsloader()->symbol(THIS_MODULE, handle, name) : NULL;
}

/**
 * dlclose() - undo one dlopen()
 * @handle: from dlopen()
 *
 * What is still open when the caller is unloaded is closed for it.
 *
 * Return: 0, or -EINVAL if the caller does not have @handle open.
 */
static inline int dlclose(void *handle)
{
	return __rsloader() ? __rsloader()->close(THIS_MODULE, handle) : -EINVAL;
}

#endif /* _RSLOADER_PAYLOAD_H */
