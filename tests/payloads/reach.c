// SPDX-License-Identifier: GPL-2.0
/* arm64 code that a loader may have to change: ADRP at the end of a page, and far branches. */
#include <linux/module.h>
#include <linux/sched/task.h>
#include <linux/sysfs.h>

#include <rsloader/stamp.h>

/* A function that returns the address of `symbol`, and whose ADRP is at `offset` in its page. */
#define ADDRESS_OF(function, symbol, offset)			\
	const void *function(void);				\
	asm("	.pushsection .text.reach, \"ax\"\n"		\
	    "	.balign	4096\n"					\
	    "	.skip	" #offset "\n"				\
	    #function ":\n"					\
	    "	adrp	x0, " #symbol "\n"			\
	    "	add	x0, x0, :lo12:" #symbol "\n"		\
	    "	ret\n"						\
	    "	.popsection")

ADDRESS_OF(reach_near, reach_near, 0xff8);
ADDRESS_OF(reach_far, init_task, 0xffc);

/* It is nothing but a jump to the kernel. */
size_t reach_strlen(const char *text);
asm("	.pushsection .text.reach, \"ax\"\n"
    "reach_strlen:\n"
    "	b	strlen\n"
    "	.popsection");

extern void reach_absent(void) __weak;
static void (*volatile absent)(void) = reach_absent;

static const char *mnemonic(const void *code)
{
	u32 instruction = le32_to_cpup(code);

	if (aarch64_insn_is_adrp(instruction))
		return "adrp";
	return aarch64_insn_is_adr(instruction) ? "adr" : "b";
}

static int state_get(char *buffer, const struct kernel_param *param)
{
	long jump = 4L * sign_extend32(le32_to_cpup((void *)reach_strlen), 25);

	if (absent)
		reach_absent();
	return sysfs_emit(buffer, "near_%s=%d\nfar_%s=%d\nlength=%zu\nveneer=%d\n",
			  mnemonic(reach_near), reach_near() == reach_near,
			  mnemonic(reach_far), reach_far() == &init_task, reach_strlen("four"),
			  within_module((unsigned long)reach_strlen + jump, THIS_MODULE));
}

static const struct kernel_param_ops state_ops = { .get = state_get };
module_param_cb(state, &state_ops, NULL, 0444);

MODULE_DESCRIPTION("Needs veneers");
MODULE_LICENSE("GPL");
