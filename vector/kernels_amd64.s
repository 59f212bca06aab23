#include "textflag.h"

// R15 is left alone throughout: plugin builds use it to reach globals.

// func prefetch(base unsafe.Pointer, size uintptr, indexes []uint32)
TEXT ·prefetch(SB), NOSPLIT, $0-40
	MOVQ  base+0(FP), AX
	MOVQ  size+8(FP), BX
	MOVQ  indexes_base+16(FP), SI
	MOVQ  indexes_len+24(FP), CX
	TESTQ CX, CX
	JZ    done
	PCALIGN $32

next:
	MOVL       (SI), DX
	IMULQ      BX, DX
	PREFETCHT0 (AX)(DX*1)
	ADDQ       $4, SI
	DECQ       CX
	JNZ        next

done:
	RET

// MATCH32 sets one bit of out for each of the 32 values at offset that equals those in Y0.
#define MATCH32(offset, out) \
	VPCMPEQW  offset(SI), Y0, Y1      \
	VPCMPEQW  (offset+32)(SI), Y0, Y2 \
	VPACKSSWB Y2, Y1, Y1              \
	VPERMQ    $0xd8, Y1, Y1           \
	VPMOVMSKB Y1, out

// func extractAVX2(column *[Size]uint16, value uint16, from, to *Mask)
TEXT ·extractAVX2(SB), NOSPLIT, $0-32
	MOVQ         column+0(FP), SI
	MOVWLZX      value+8(FP), AX
	MOVQ         from+16(FP), R8
	MOVQ         to+24(FP), R9
	VMOVD        AX, X0
	VPBROADCASTW X0, Y0
	XORL         CX, CX

word:
	MOVQ  (R8)(CX*8), AX
	TESTQ AX, AX
	JZ    store
	MATCH32(0, BX)
	MATCH32(64, DX)
	SHLQ  $32, DX
	ORQ   DX, BX
	ANDQ  BX, AX
	XORQ  AX, (R8)(CX*8)

store:
	MOVQ AX, (R9)(CX*8)
	ADDQ $128, SI
	INCL CX
	CMPL CX, $4
	JNE  word
	VZEROUPPER
	RET

// func sumBlocksAVX2(data []byte) Sum
TEXT ·sumBlocksAVX2(SB), NOSPLIT, $0-32
	MOVQ  data_base+0(FP), SI
	MOVQ  data_len+8(FP), CX
	VPXOR Y0, Y0, Y0
	VPXOR Y1, Y1, Y1

block:
	VPMOVZXDQ (SI), Y2
	VPMOVZXDQ 16(SI), Y3
	VPADDQ    Y2, Y0, Y0
	VPADDQ    Y3, Y1, Y1
	ADDQ      $32, SI
	SUBQ      $32, CX
	JNZ       block

	VPADDQ       Y1, Y0, Y0
	VEXTRACTI128 $1, Y0, X1
	VPADDQ       X1, X0, X0
	VPSHUFD      $0x4e, X0, X1
	VPADDQ       X1, X0, X0
	VMOVQ        X0, ret+24(FP)
	VZEROUPPER
	RET

// func listBMI2(m *Mask, space *[Size]Row) int
TEXT ·listBMI2(SB), NOSPLIT, $0-24
	MOVQ m+0(FP), SI
	MOVQ space+8(FP), R8
	MOVQ $0x0101010101010101, R9
	MOVQ $0x0808080808080808, R10
	MOVQ $0x0706050403020100, R11 // the rows of the byte in hand
	XORL DI, DI
	MOVQ $-32, CX
	PCALIGN $32

next:
	MOVBLZX 32(SI)(CX*1), AX
	PDEPQ   R9, AX, DX
	IMUL3Q  $0xff, DX, DX
	PEXTQ   DX, R11, DX
	MOVQ    DX, (R8)(DI*1)
	POPCNTL AX, AX
	ADDQ    AX, DI
	ADDQ    R10, R11
	INCQ    CX
	JNZ     next
	MOVQ    DI, ret+16(FP)
	RET
