#include "go_asm.h"
#include "textflag.h"
#include "rows.h"

// FOLD turns the 32-bit sum in r into a 16-bit one, in its top half.
#define FOLD(r) \
	RORXL $16, r, R14 \
	ADDL  R14, r

// Sums here are of little-endian words, as they lie in memory. A checksum c whose data changes from
// old to new becomes ^(^c + ^old + new).

// func sieveTranslate(v *Vector, rows []Row, left *[Size]Row, to *[Size]Endpoint, side Side) int
TEXT ·sieveTranslate(SB), NOSPLIT, $8-64
	MOVQ    v+0(FP), DI
	MOVQ    rows_base+8(FP), SI
	MOVQ    rows_len+16(FP), CX
	MOVQ    left+32(FP), R9
	MOVQ    Vector_memory(DI), R8
	MOVBLZX side+48(FP), R13
	XORL    R10, R10
	EACH_ROW
	MOVQ    to+40(FP), AX
	MOVQ    (AX)(BX*8), R11
	TESTQ   R11, R11
	JZ      leave
	TESTB   $const_Reassembled, Vector_Flags(DI)(BX*1)
	JNZ     leave
	MOVL    Vector_L3(DI)(BX*4), AX
	MOVL    Vector_End(DI)(BX*4), DX
	SUBL    AX, DX
	ADDQ    R8, AX
	CMPB    (AX), $0x45
	JNE     leave
	TESTB   $(const_DontFragment>>8), 6(AX)
	JZ      divisible

protocol:
	CMPB  9(AX), $const_ProtoUDP
	JNE   tcp
	CMPL  DX, $(const_IP4Len+const_UDPLen)
	JB    leave
	LEAQ  (const_IP4Len+const_UDPChecksum)(AX), R12
	CMPW  (R12), $0
	JEQ   leave

rewrite:
	// The endpoint as it was, and the side.
	MOVBELL 12(AX)(R13*4), DX
	SHLQ    $16, DX
	MOVBEWW const_IP4Len(AX)(R13*2), DX
	RORXQ   $(64-const_sideBit), R13, R14
	ORQ     R14, DX
	MOVQ    DX, Vector_Before(DI)(BX*8)
	ORB     $const_Translated, Vector_Flags(DI)(BX*1)

	// The address. DX is what it changes.
	BSWAPQ R11
	SHRQ   $16, R11
	MOVL   12(AX)(R13*4), DX
	MOVL   R11, 12(AX)(R13*4)
	NOTL   DX
	ADDL   R11, DX
	ADCL   $0, DX

	MOVWLZX const_IP4Checksum(AX), BP
	NOTL    BP
	ADDL    DX, BP
	ADCL    $0, BP
	FOLD(BP)
	NOTL    BP
	SHRL    $16, BP
	MOVW    BP, const_IP4Checksum(AX)

	// The port, and the transport checksum.
	SHRQ    $32, R11
	MOVWLZX const_IP4Len(AX)(R13*2), BP
	MOVW    R11, const_IP4Len(AX)(R13*2)
	MOVWLZX (R12), R14
	ADDL    R14, BP
	NOTL    BP
	ADDL    BP, DX
	ADCL    R11, DX
	ADCL    $0, DX
	FOLD(DX)
	NOTL    DX
	SHRL    $16, DX
	JZ      zero

store:
	MOVW DX, (R12)
	END_ROW
	MOVQ R10, ret+56(FP)
	RET

zero:
	CMPB 9(AX), $const_ProtoUDP
	JNE  store
	MOVL $0xffff, DX
	JMP  store

tcp:
	CMPB  9(AX), $const_ProtoTCP
	JNE   leave
	CMPL  DX, $(const_IP4Len+const_TCPLen)
	JB    leave
	TESTB $const_SYN, (const_IP4Len+13)(AX)
	JNZ   leave
	LEAQ  (const_IP4Len+const_TCPChecksum)(AX), R12
	JMP   rewrite

divisible:
	TESTL R13, R13
	JNZ   protocol
	CMPL  DX, $const_LeastMTU
	JA    leave
	CMPL  Vector_Cut(DI)(BX*4), $0
	JNE   leave
	JMP   protocol
