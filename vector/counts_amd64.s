#include "go_asm.h"
#include "textflag.h"
#include "rows.h"

// TALLY adds the packet and the bytes in x to the account of the group's i-th row, or stops.
#define TALLY(i, x) \
	MOVWLZX (2*i)(R11)(BX*2), AX         \
	ANDL    $(const_MaxInterfaces-1), AX \
	SHLL    $4, AX                       \
	CMPQ    R12, Account_Class(R9)(AX*1) \
	JNE     done                         \
	MOVQ    Account_Count(R9)(AX*1), AX  \
	VPADDQ  (AX), x, X5                  \
	VMOVDQU X5, (AX)                     \
	INCQ    SI

// FOUR does so for rows i to i+3, whose lengths are in x.
#define FOUR(i, x) \
	VPMOVZXDQ    x, Y2      \
	VPUNPCKLQDQ  Y2, Y6, Y3 \
	VPUNPCKHQDQ  Y2, Y6, Y4 \
	TALLY(i, X3)            \
	TALLY((i+1), X4)        \
	VEXTRACTI128 $1, Y3, X3 \
	VEXTRACTI128 $1, Y4, X4 \
	TALLY((i+2), X3)        \
	TALLY((i+3), X4)

// func tallyAlikeGroups(v *Vector, rows []Row, column *[Size]Interface, accounts *PerInterface[Account], class uint64) int
TEXT ·tallyAlikeGroups(SB), NOSPLIT, $0-64
	MOVQ     v+0(FP), DI
	MOVQ     rows_base+8(FP), SI
	MOVQ     rows_len+16(FP), CX
	MOVQ     column+32(FP), R11
	MOVQ     accounts+40(FP), R9
	MOVQ     class+48(FP), R12
	VPCMPEQD Y6, Y6, Y6
	VPSRLQ   $63, Y6, Y6 // one packet

group:
	GROUP(done, done)
	VMOVDQU      Vector_End(DI)(BX*4), Y0
	VPADDD       Vector_Cut(DI)(BX*4), Y0, Y0
	VPSUBD       Vector_Start(DI)(BX*4), Y0, Y0
	VEXTRACTI128 $1, Y0, X1
	FOUR(0, X0)
	FOUR(4, X1)
	SUBQ         $8, CX
	JMP          group

done:
	SUBQ rows_base+8(FP), SI
	MOVQ SI, ret+56(FP)
	VZEROUPPER
	RET
