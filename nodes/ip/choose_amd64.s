#include "go_asm.h"
#include "textflag.h"
#include "../../vector/rows.h"

// FOLD multiplies DX by a word, and leaves the two halves of the product combined in DX.
#define FOLD(by) \
	MULXQ by, AX, DX \
	XORQ  AX, DX

// func chooseBMI2(v *columns, rows []dataplane.Row, left *[vector.Size]dataplane.Row, byHop []choices, key *hashKey) int
TEXT ·chooseBMI2(SB), NOSPLIT, $0-80
	MOVQ v+0(FP), DI
	MOVQ rows_base+8(FP), SI
	MOVQ rows_len+16(FP), CX
	MOVQ left+32(FP), R9
	MOVQ byHop_base+40(FP), R11
	MOVQ key+64(FP), R12
	MOVQ columns_memory(DI), R8
	XORL R10, R10

	EACH_ROW
	MOVL    columns_Hop(DI)(BX*4), R13
	SHLQ    $4, R13
	CMPQ    choices_buckets(R11)(R13*1), $0
	JEQ     next
	TESTB   $const_asmPortless, columns_Flags(DI)(BX*1)
	JNZ     leave
	MOVBLZX columns_Proto(DI)(BX*1), R14
	MOVL    $const_ported, AX
	CMPL    R14, $32
	JCC     leave
	BTL     R14, AX
	JCC     leave
	MOVL    columns_L4(DI)(BX*4), AX
	ADDL    $4, AX
	CMPL    AX, columns_End(DI)(BX*4)
	JHI     leave

	// The hash, as in FlowHasher.four.
	MOVL -4(R8)(AX*1), AX
	SHLQ $32, R14
	ORQ  AX, R14
	XORQ hashKey_k1(R12), R14
	MOVL columns_L3(DI)(BX*4), AX
	MOVQ const_asmIP4Src(R8)(AX*1), DX
	XORQ hashKey_k0(R12), DX
	FOLD(R14)
	FOLD(hashKey_k2(R12))

	SHRQ    $(64-const_bucketBits), DX
	MOVQ    choices_buckets(R11)(R13*1), AX
	MOVWLZX (AX)(DX*2), AX
	ADDL    choices_first(R11)(R13*1), AX
	MOVL    AX, columns_Hop(DI)(BX*4)

next:
	END_ROW
	MOVQ R10, ret+72(FP)
	RET
