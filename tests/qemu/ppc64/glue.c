// SPDX-License-Identifier: GPL-2.0
/* Gives each e500 CPU the model in tests/models/src/e500.rs. It needs -icount. */

#include "qemu/osdep.h"
#include "cpu.h"
#include "exec/helper-proto.h"
#include "hw/ppc/ppc.h"
#include "qemu/timer.h"
#include "system/cpu-timers.h"
#include "hooks.h"

typedef struct Model Model;

Model *met_e500_new(uint32_t version);
void met_e500_advance(Model *model, uint64_t cycles, uint64_t instructions, bool user, bool marked);
uint32_t met_e500_access(Model *model, uint32_t number, const uint32_t *write);
bool met_e500_interrupts(const Model *model);
uint32_t met_e500_headroom(const Model *model);

#define LONGEST_TURN_NS 1000

/* A CPU gets its model at its first access, so that a boot costs nothing. */
static struct core {
	Model *model;
	QEMUTimer *overflow_timer;
	int64_t ns, instructions;
} cores[32];

static struct core *core_of(CPUPPCState *env)
{
	return &cores[env_cpu(env)->cpu_index % ARRAY_SIZE(cores)];
}

/* A cycle takes a nanosecond. */
static void advance(struct core *core, uint64_t msr)
{
	int64_t ns = qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL), instructions = icount_get_raw();

	met_e500_advance(core->model, ns - core->ns, instructions - core->instructions,
			 extract64(msr, MSR_PR, 1), extract64(msr, MSR_PMM, 1));
	core->ns = ns;
	core->instructions = instructions;
}

/* Passes on what a call into the model has changed. */
static void settle(CPUPPCState *env)
{
	struct core *core = core_of(env);
	uint32_t headroom = met_e500_headroom(core->model);
	bool raised = met_e500_interrupts(core->model);

	if (raised != !!(env->pending_interrupts & PPC_INTERRUPT_PERFM))
		ppc_set_irq(env_archcpu(env), PPC_INTERRUPT_PERFM, raised);
	/*
	 * The CPUs take turns that last until the next timer, and cycles pass during another's turn.
	 * So keep the turns short until this one has served its interrupt.
	 */
	if (raised)
		headroom = LONGEST_TURN_NS;
	if (headroom)
		timer_mod_anticipate(core->overflow_timer, core->ns + headroom);
}

void met_lab_set_msr(CPUPPCState *env, uint64_t msr)
{
	if (core_of(env)->model) {
		advance(core_of(env), msr);
		settle(env);
	}
}

static void on_overflow(void *opaque)
{
	CPUPPCState *env = opaque;

	met_lab_set_msr(env, env->msr);
}

static uint32_t access_register(CPUPPCState *env, uint32_t number, const uint32_t *write)
{
	struct core *core = core_of(env);
	uint32_t value;

	if (!core->model) {
		core->model = met_e500_new(env->spr[SPR_PVR] >> 16);
		core->overflow_timer = timer_new_ns(QEMU_CLOCK_VIRTUAL, on_overflow, env);
	}
	advance(core, env->msr);
	value = met_e500_access(core->model, number, write);
	settle(env);
	return value;
}

target_ulong helper_mfpmr(CPUPPCState *env, uint32_t number)
{
	return access_register(env, number, NULL);
}

void helper_mtpmr(CPUPPCState *env, uint32_t number, target_ulong value)
{
	access_register(env, number, &(uint32_t){ value });
}
