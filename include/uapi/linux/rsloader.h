/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/* The ioctls of /dev/rsloader. docs/device.md is their manual. */
#ifndef _UAPI_LINUX_RSLOADER_H
#define _UAPI_LINUX_RSLOADER_H

#include <linux/ioctl.h>
#include <linux/types.h>

/* The same values and meaning as finit_module(2)'s MODULE_INIT_* flags. */
#define RSLOADER_IGNORE_MODVERSIONS	(1U << 0)
#define RSLOADER_IGNORE_VERMAGIC	(1U << 1)
/* Accepted and not needed: compression is detected by content. */
#define RSLOADER_COMPRESSED_FILE	(1U << 2)
/* Pass every gate, link and check, then free it all. No payload code runs. */
#define RSLOADER_DRY_RUN		(1U << 16)
/* Mark the module, so that RSLOADER_IOC_SWEEP reports on it. */
#define RSLOADER_AUTOCLEAN		(1U << 17)

/* Indices into rsloader_load.phase_ns. */
enum rsloader_phase {
	RSLOADER_PHASE_READ,		/* reading the file */
	RSLOADER_PHASE_UNPACK,		/* decompression */
	RSLOADER_PHASE_ADMIT,		/* security modules, signature */
	RSLOADER_PHASE_PARSE,		/* ELF validation, layout */
	RSLOADER_PHASE_RESOLVE,		/* imports, and waiting for their owners */
	RSLOADER_PHASE_LINK,		/* allocation, relocation, table checks */
	RSLOADER_PHASE_REGISTER,	/* code patching, ftrace, notifiers, sysfs */
	RSLOADER_PHASE_INIT,		/* the module's init function */
	RSLOADER_PHASES
};

/**
 * struct rsloader_load - argument of RSLOADER_IOC_LOAD
 * @fd: in: the module file, open for reading
 * @flags: in: RSLOADER_* flags; any other bit is refused
 * @params: in: address of the NUL-terminated parameters, or 0 for none
 * @report: in: address of a buffer for the report, or 0 for none
 * @report_size: in: size of that buffer
 * @report_length: out: length of the whole report, which has no final NUL; when
 *	it exceeds @report_size, the buffer holds the report's beginning
 * @phase_ns: out: nanoseconds spent in each phase
 *
 * The out fields are written whether the load succeeds or is refused.
 */
struct rsloader_load {
	__s32 fd;
	__u32 flags;
	__aligned_u64 params;
	__aligned_u64 report;
	__u32 report_size;
	__u32 report_length;
	__aligned_u64 phase_ns[RSLOADER_PHASES];
};

/**
 * struct rsloader_load_in_turn - argument of RSLOADER_IOC_LOAD_IN_TURN
 * @load: as for RSLOADER_IOC_LOAD
 * @turn: in: the reading end of a pipe. Once the file is unpacked and its
 *	signature checked, the load waits for one byte from it. If the pipe is
 *	closed instead, the load fails with ECANCELED
 * @reserved: in: 0
 */
struct rsloader_load_in_turn {
	struct rsloader_load load;
	__s32 turn;
	__u32 reserved;
};

/**
 * struct rsloader_sweep - argument of RSLOADER_IOC_SWEEP
 * @busy: in: address of the NUL-terminated names of the modules that the caller
 *	knows to be at work, with spaces between them, or 0 for none
 * @report: in: address of a buffer for the report, or 0 for none
 * @report_size: in: size of that buffer
 * @report_length: out: as in struct rsloader_load
 *
 * Unload what is due before closing the device: only until then does a name in
 * the report stand for the very module that was judged.
 */
struct rsloader_sweep {
	__aligned_u64 busy;
	__aligned_u64 report;
	__u32 report_size;
	__u32 report_length;
};

/**
 * struct rsloader_keep - argument of RSLOADER_IOC_KEEP
 * @name: in: the module whose mark is to go, padded with NULs
 */
struct rsloader_keep {
	char name[64];
};

#define RSLOADER_IOC_LOAD	_IOWR(0xB9, 0x40, struct rsloader_load)
#define RSLOADER_IOC_SWEEP	_IOWR(0xB9, 0x41, struct rsloader_sweep)
#define RSLOADER_IOC_KEEP	_IOW(0xB9, 0x42, struct rsloader_keep)
#define RSLOADER_IOC_LOAD_IN_TURN _IOWR(0xB9, 0x43, struct rsloader_load_in_turn)

#endif /* _UAPI_LINUX_RSLOADER_H */
