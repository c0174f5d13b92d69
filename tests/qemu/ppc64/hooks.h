/* SPDX-License-Identifier: GPL-2.0 */
/* The hooks that scripts/stages/qemu.sh puts into QEMU. */

#ifndef MET_LAB_H
#define MET_LAB_H

/* Comes before each change of the machine state register. */
void met_lab_set_msr(CPUArchState *env, uint64_t msr);

/* A register's number is encoded as for mfspr. The model checks the privilege. */
#define MET_LAB_TRANSLATORS							\
static void gen_mfpmr(DisasContext *ctx)					\
{										\
	translator_io_start(&ctx->base);					\
	gen_helper_mfpmr(cpu_gpr[rD(ctx->opcode)], tcg_env,			\
			 tcg_constant_i32(SPR(ctx->opcode)));			\
}										\
										\
static void gen_mtpmr(DisasContext *ctx)					\
{										\
	translator_io_start(&ctx->base);					\
	gen_helper_mtpmr(tcg_env, tcg_constant_i32(SPR(ctx->opcode)),		\
			 cpu_gpr[rS(ctx->opcode)]);				\
}

#define MET_LAB_OPCODES								\
	GEN_HANDLER_E(mfpmr, 0x1F, 0x0E, 0x0A, 1, PPC_NONE, PPC2_BOOKE206),	\
	GEN_HANDLER_E(mtpmr, 0x1F, 0x0E, 0x0E, 1, PPC_NONE, PPC2_BOOKE206),

#endif /* MET_LAB_H */
