#include "go_asm.h"
#include "textflag.h"
#include "../../vector/rows.h"

// REWRITE does the i-th row of the group, or stops. The word from the TTL on is changed as in
// IP4.DecrementTTL.
#define REWRITE(i) \
	MOVL    (columns_Hop+4*i)(DI)(BX*4), DX   \
	SHLQ    $5, DX                            \
	CMPL    R12, adjacency_version(R9)(DX*1)  \
	JNE     done                              \
	MOVL    (columns_L3+4*i)(DI)(BX*4), R13   \
	MOVL    8(R8)(R13*1), AX                  \
	TESTB   $0xfe, AX                         \
	JZ      done                              \
	ADDL    $0xffff, AX                       \
	LEAL    0x10000(AX), R14                  \
	CMPL    R14, $0x20000                     \
	CMOVLCS R14, AX                           \
	MOVL    AX, 8(R8)(R13*1)                  \
	MOVL    (columns_Start+4*i)(DI)(BX*4), AX \
	MOVQ    adjacency_macs(R9)(DX*1), R13     \
	MOVL    (adjacency_macs+8)(R9)(DX*1), R14 \
	MOVQ    R13, (R8)(AX*1)                   \
	MOVL    R14, 8(R8)(AX*1)                  \
	MOVWLZX adjacency_edge(R9)(DX*1), AX      \
	MOVW    AX, (2*i)(R11)(BX*2)              \
	INCQ    SI

// func rewriteGroups4(v *columns, rows []dataplane.Row, adjacencies []adjacency, next *[vector.Size]dataplane.Edge, version, leastMTU uint32) int
TEXT ·rewriteGroups4(SB), NOSPLIT, $0-80
	MOVQ         v+0(FP), DI
	MOVQ         rows_base+8(FP), SI
	MOVQ         rows_len+16(FP), CX
	MOVQ         adjacencies_base+32(FP), R9
	MOVQ         next+56(FP), R11
	MOVL         version+64(FP), R12
	MOVQ         columns_memory(DI), R8
	MOVQ         EVERY_BYTE(const_asmReassembled), R10
	MOVL         leastMTU+68(FP), AX
	VMOVD        AX, X0
	VPBROADCASTD X0, Y0

group:
	GROUP(done, done)
	TESTQ     R10, columns_Flags(DI)(BX*1)
	JNZ       done
	VPADDD    columns_L3(DI)(BX*4), Y0, Y1
	VPSUBD    columns_End(DI)(BX*4), Y1, Y1
	VPSUBD    columns_Cut(DI)(BX*4), Y1, Y1
	VMOVMSKPS Y1, AX
	TESTL     AX, AX
	JNZ       done
	REWRITE(0)
	REWRITE(1)
	REWRITE(2)
	REWRITE(3)
	REWRITE(4)
	REWRITE(5)
	REWRITE(6)
	REWRITE(7)
	SUBQ      $8, CX
	JMP       group

done:
	SUBQ rows_base+8(FP), SI
	MOVQ SI, ret+72(FP)
	VZEROUPPER
	RET
