#include "go_asm.h"
#include "textflag.h"
#include "../../vector/rows.h"

DATA multiplier<>(SB)/8, $const_asmMultiplier
GLOBL multiplier<>(SB), RODATA|NOPTR, $8

// func input4(v *columns, rows []dataplane.Row, left *[vector.Size]dataplane.Row, index *table, partial *vector.PerInterface[bool]) int
TEXT ·input4(SB), NOSPLIT, $0-64
	MOVQ v+0(FP), DI
	MOVQ rows_base+8(FP), SI
	MOVQ rows_len+16(FP), CX
	MOVQ left+32(FP), R9
	MOVQ index+40(FP), R11
	MOVQ columns_memory(DI), R8
	XORL R10, R10

	EACH_ROW
	CMPB    columns_Proto(DI)(BX*1), $const_asmUDP
	JNE     leave
	MOVQ    partial+48(FP), DX
	MOVWLZX columns_In(DI)(BX*2), AX
	MOVBLZX (DX)(AX*1), AX
	MOVBLZX columns_Flags(DI)(BX*1), DX
	ANDL    $~const_asmCaptured, DX
	ORL     DX, AX
	ORL     columns_Cut(DI)(BX*4), AX
	JNZ     leave
	MOVL    columns_L3(DI)(BX*4), R13
	TESTB   $1, 1(R8)(R13*1)                 // ECT(1) or CE
	JNZ     leave
	MOVL    columns_L4(DI)(BX*4), R12
	MOVL    columns_End(DI)(BX*4), DX
	SUBL    R12, DX
	CMPL    DX, $(const_headerLen+14)
	JCS     leave
	MOVBEL  4(R8)(R12*1), AX                 // length and checksum
	ROLL    $16, AX
	CMPL    AX, DX
	JNE     leave
	TESTB   $const_hasVNI, const_flagsAt(R8)(R12*1)
	JZ      leave

	// The key is R13 and R14, which is as tunnel.Rest makes it.
	MOVQ    12(R8)(R13*1), R13
	MOVWLZX columns_VRF(DI)(BX*2), R14
	SHLL    $16, R14
	MOVBEL  (R8)(R12*1), AX
	MOVWLZX AX, AX
	ORL     AX, R14
	SHLQ    $32, R14
	MOVBEL  const_vniAt(R8)(R12*1), AX
	SHRL    $8, AX
	ORQ     AX, R14
	MOVQ    R13, DX
	IMULQ   multiplier<>(SB), DX
	ROLQ    $32, DX
	XORQ    R14, DX
	IMULQ   multiplier<>(SB), DX
	MOVQ    table_shift(R11), AX
	SHRXQ   AX, DX, DX
	SHLQ    $5, DX
	ADDQ    table_slots(R11), DX

probe:
	MOVQ    place_Tunnel(DX), AX
	TESTQ   AX, AX
	JZ      leave
	CMPQ    R13, place_Addresses(DX)
	JNE     further
	CMPQ    R14, place_Rest(DX)
	JNE     further
	MOVWLZX entry_ID(AX), AX
	MOVW    AX, columns_In(DI)(BX*2)
	MOVW    $0, columns_VRF(DI)(BX*2)
	ADDL    $const_headerLen, R12
	MOVL    R12, columns_Start(DI)(BX*4)
	END_ROW
	MOVQ R10, ret+56(FP)
	RET

further:
	ADDQ $place__size, DX
	JMP  probe

// Of the pattern: the protocol, the addresses, the destination port, the checksum, the flag and the VNI.
DATA telling<>+0(SB)/8, $0xffffffff0000ff00
DATA telling<>+8(SB)/8, $0xffff0000ffffffff
DATA telling<>+16(SB)/8, $0x00000008ffff0000
DATA telling<>+24(SB)/8, $0x0000000000ffffff
GLOBL telling<>(SB), RODATA|NOPTR, $32

// DIFFER gathers in Y1 how the i-th packet differs from the pattern, and in R11 how its first word
// differs from what its UDP length calls for.
#define DIFFER(i) \
	MOVL   (columns_L3+4*i)(DI)(BX*4), AX \
	VPXOR  8(R8)(AX*1), Y0, Y2            \
	VPOR   Y2, Y1, Y1                     \
	MOVBEL 24(R8)(AX*1), DX               \
	MOVBEL (R8)(AX*1), AX                 \
	SHRL   $16, DX                        \
	ADDL   $(0x45000000+20), DX           \
	XORL   DX, AX                         \
	ORL    AX, R11

#define SPLAT_WORD(from, x) \
	MOVWLZX      from, AX \
	VMOVD        AX, x    \
	VPBROADCASTW x, x

// func alike4(v *columns, rows []dataplane.Row, left *[vector.Size]dataplane.Row, pattern *[32]byte, in vector.Interface, vrf vector.VRF, id vector.Interface) int
TEXT ·alike4(SB), NOSPLIT, $0-64
	MOVQ    v+0(FP), DI
	MOVQ    rows_base+8(FP), SI
	MOVQ    rows_len+16(FP), CX
	MOVQ    left+32(FP), R9
	MOVQ    pattern+40(FP), AX
	MOVQ    columns_memory(DI), R8
	XORL    R10, R10
	MOVQ    $~(const_asmCaptured*0x0101010101010101), R12
	VMOVDQU (AX), Y0
	VPXOR   X9, X9, X9
	SPLAT_WORD(in+48(FP), X4)
	SPLAT_WORD(vrf+50(FP), X5)
	SPLAT_WORD(id+52(FP), X6)
	SPLAT(const_headerLen, X7, Y7)
	SPLAT(14, X8, Y8)

group:
	GROUP(rest, leave)
	TESTQ  R12, columns_Flags(DI)(BX*1)
	JNZ    leave
	VPXOR  X1, X1, X1
	XORL   R11, R11
	DIFFER(0)
	DIFFER(1)
	DIFFER(2)
	DIFFER(3)
	DIFFER(4)
	DIFFER(5)
	DIFFER(6)
	DIFFER(7)
	TESTL  $0xff01ffff, R11                 // of the class, only ECT(1) and CE
	JNZ    leave
	VPAND  telling<>(SB), Y1, Y1
	VPXOR  columns_In(DI)(BX*2), X4, X2
	VPXOR  columns_VRF(DI)(BX*2), X5, X3
	VPOR   Y2, Y1, Y1
	VPOR   Y3, Y1, Y1
	VPOR   columns_Cut(DI)(BX*4), Y1, Y1
	VPTEST Y1, Y1
	JNZ    leave

	VPADDD    columns_L4(DI)(BX*4), Y7, Y1  // the inner frame
	VMOVDQU   columns_End(DI)(BX*4), Y2
	VPSUBD    Y1, Y2, Y2
	VPSUBD    Y8, Y2, Y2
	VMOVMSKPS Y2, AX                        // negative if it is too short
	TESTL     AX, AX
	JNZ       leave
	VMOVDQU   Y1, columns_Start(DI)(BX*4)
	VMOVDQU   X6, columns_In(DI)(BX*2)
	VMOVDQU   X9, columns_VRF(DI)(BX*2)
	ADVANCE
	JMP       group

	END_GROUPS
	MOVQ R10, ret+56(FP)
	VZEROUPPER
	RET
