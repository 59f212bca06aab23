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

// swap turns an Endpoint into its address and its port as they lie in a packet, or back.
DATA swap<>+0(SB)/8, $0x8080000102030405
DATA swap<>+8(SB)/8, $0x808008090a0b0c0d
GLOBL swap<>(SB), RODATA|NOPTR, $16

DATA numbers<>+0(SB)/4, $const_IP4Len
DATA numbers<>+4(SB)/4, $const_ProtoTCP
DATA numbers<>+8(SB)/4, $const_ProtoUDP
DATA numbers<>+12(SB)/4, $const_UDPLen
DATA numbers<>+16(SB)/4, $(const_LeastMTU-const_IP4Len)
DATA numbers<>+20(SB)/4, $const_UDPChecksum
DATA numbers<>+24(SB)/4, $const_TCPChecksum
GLOBL numbers<>(SB), RODATA|NOPTR, $28

#define NUMBER(i, y) VPBROADCASTD numbers<>+4*i(SB), y

#define HEADERS_OF(i) \
	MOVL (Vector_L3+4*i)(DI)(BX*4), AX \
	MOVL (Vector_L3+4*i+16)(DI)(BX*4), DX

// LOAD loads the 32 bytes from the TTL on, of rows i and i+4.
#define LOAD(i, x, y, xRest, yRest) \
	HEADERS_OF(i)                           \
	PAIR(8(R8)(AX*1), 8(R8)(DX*1), x, y)    \
	PAIR(24(R8)(AX*1), 24(R8)(DX*1), xRest, yRest)

#define STORE(i, x, y) \
	HEADERS_OF(i) \
	UNPAIR(x, y, 8(R8)(AX*1), 8(R8)(DX*1))

#define STORE_SUM(i) \
	MOVL    (4*i)(SP), AX    \
	MOVWLZX (32+4*i)(SP), DX \
	MOVW    DX, (R8)(AX*1)

#define FRAGMENT_BITS(i) \
	HEADERS_OF(i)          \
	ANDB 6(R8)(AX*1), R13  \
	ANDB 6(R8)(DX*1), R13

// HALVES adds the two halves of each dword. It uses Y11.
#define HALVES(y) \
	VPSRLD $16, y, Y11 \
	VPAND  Y15, y, y   \
	VPADDD Y11, y, y

// func translateGroups(v *Vector, rows []Row, left *[Size]Row, to *[Size]Endpoint, side Side) int
TEXT ·translateGroups(SB), NOSPLIT, $64-64
	MOVQ           v+0(FP), DI
	MOVQ           rows_base+8(FP), SI
	MOVQ           rows_len+16(FP), CX
	MOVQ           left+32(FP), R9
	MOVQ           to+40(FP), R11
	MOVQ           Vector_memory(DI), R8
	MOVBLZX        side+48(FP), R12
	XORL           R10, R10
	SPLAT(0xffff, X15, Y15)
	NEGL           R12
	VMOVD          R12, X14
	VPBROADCASTD   X14, Y14 // all ones for the destination
	ANDL           $16, R12
	VMOVD          R12, X13 // where the port lies in its dword
	VBROADCASTI128 swap<>(SB), Y12

group:
	GROUP(rest, leave)
	MOVQ     EVERY_BYTE(const_Reassembled), AX
	TESTQ    AX, Vector_Flags(DI)(BX*1)
	JNZ      leave
	NUMBER(0, Y0)
	VPADDD   Vector_L3(DI)(BX*4), Y0, Y9
	VPCMPEQD Vector_L4(DI)(BX*4), Y9, Y0
	UNLESS_ALL(Y0, leave)
	VMOVDQU  Vector_End(DI)(BX*4), Y8
	VPSUBD   Y9, Y8, Y8                  // the length of the segment
	NUMBER(4, Y0)
	VPCMPGTD Y0, Y8, Y0
	VPOR     Vector_Cut(DI)(BX*4), Y0, Y0
	VPTEST   Y0, Y14                     // carries unless one is long, and it is the source that changes
	JCC      long

load:
	LOAD(0, X0, Y0, X4, Y4)
	LOAD(1, X1, Y1, X5, Y5)
	LOAD(2, X2, Y2, X6, Y6)
	LOAD(3, X3, Y3, X7, Y7)
	TRANSPOSE(Y0, Y1, Y2, Y3, Y10)       // TTL to checksum, source, destination, ports
	TRANSPOSE(Y4, Y5, Y6, Y7, Y10)       // UDP's length and checksum, -, TCP's flags, its checksum

	// Y5 marks TCP and Y10 UDP. Y4 becomes the transport checksum, and Y8 negative if a row will not do.
	VPMOVZXBD Vector_Proto(DI)(BX*1), Y11
	NUMBER(1, Y5)
	NUMBER(2, Y10)
	VPCMPEQD  Y11, Y5, Y5
	VPCMPEQD  Y11, Y10, Y10
	VPSRLD    $16, Y4, Y4
	VPXOR     Y11, Y11, Y11
	VPCMPEQD  Y4, Y11, Y11
	VPANDN    Y10, Y11, Y10
	VPAND     Y15, Y7, Y7
	VBLENDVPS Y5, Y7, Y4, Y4
	VPSLLD    $22, Y6, Y6                // SYN
	VPANDN    Y5, Y6, Y6
	VPOR      Y10, Y6, Y6
	NUMBER(3, Y7)
	NUMBER(0, Y11)
	VBLENDVPS Y5, Y11, Y7, Y7
	VPSUBD    Y7, Y8, Y8
	VPANDN    Y6, Y8, Y8
	NUMBER(5, Y7)
	NUMBER(6, Y11)
	VBLENDVPS Y5, Y11, Y7, Y7
	VPADDD    Y9, Y7, Y7
	VMOVDQU   Y7, (SP)

	// Y5 is the new addresses, and Y6 the new ports.
	PAIR((R11)(BX*8), 32(R11)(BX*8), X6, Y6)
	PAIR(16(R11)(BX*8), 48(R11)(BX*8), X7, Y7)
	VPSHUFB  Y12, Y6, Y6
	VPSHUFB  Y12, Y7, Y7
	VSHUFPS  $0x88, Y7, Y6, Y5
	VSHUFPS  $0xdd, Y7, Y6, Y6
	VPXOR    Y7, Y7, Y7
	VPCMPEQD Y5, Y7, Y7
	VPANDN   Y8, Y7, Y8
	UNLESS_ALL(Y8, leave)

	// Y7 and Y8 are the old ones, which go to Before, with the side.
	VBLENDVPS  Y14, Y2, Y1, Y7
	VPSRLD     X13, Y3, Y8
	VPAND      Y15, Y8, Y8
	VPSRLQ     $63, Y14, Y11
	VPSLLQ     $const_sideBit, Y11, Y11
	VPUNPCKLDQ Y8, Y7, Y9
	VPSHUFB    Y12, Y9, Y9
	VPOR       Y11, Y9, Y9
	UNPAIR(X9, Y9, Vector_Before(DI)(BX*8), (Vector_Before+32)(DI)(BX*8))
	VPUNPCKHDQ Y8, Y7, Y9
	VPSHUFB    Y12, Y9, Y9
	VPOR       Y11, Y9, Y9
	UNPAIR(X9, Y9, (Vector_Before+16)(DI)(BX*8), (Vector_Before+48)(DI)(BX*8))
	MOVQ       EVERY_BYTE(const_Translated), AX
	ORQ        AX, Vector_Flags(DI)(BX*1)

	VBLENDVPS Y14, Y1, Y5, Y1
	VBLENDVPS Y14, Y5, Y2, Y2
	VPXOR     Y6, Y8, Y9
	VPSLLD    X13, Y9, Y9
	VPXOR     Y9, Y3, Y3

	// Y5 is what the address changes.
	VPCMPEQD Y9, Y9, Y9
	VPXOR    Y9, Y7, Y7
	HALVES(Y7)
	HALVES(Y5)
	VPADDD   Y7, Y5, Y5
	VPXOR    Y9, Y0, Y7
	VPSRLD   $16, Y7, Y7
	VPADDD   Y5, Y7, Y7
	HALVES(Y7)
	HALVES(Y7)
	VPXOR    Y15, Y7, Y7
	VPSLLD   $16, Y7, Y7
	VPBLENDW $0xaa, Y7, Y0, Y0

	VPXOR    Y15, Y4, Y4
	VPXOR    Y15, Y8, Y8
	VPADDD   Y5, Y4, Y4
	VPADDD   Y6, Y8, Y8
	VPADDD   Y8, Y4, Y4
	HALVES(Y4)
	HALVES(Y4)
	VPCMPEQD Y15, Y4, Y5 // it comes out as zero, which UDP cannot have
	VPAND    Y10, Y5, Y5
	VPXOR    Y15, Y4, Y4
	VPOR     Y5, Y4, Y4
	VMOVDQU  Y4, 32(SP)

	TRANSPOSE(Y0, Y1, Y2, Y3, Y10)
	STORE(0, X0, Y0)
	STORE(1, X1, Y1)
	STORE(2, X2, Y2)
	STORE(3, X3, Y3)
	STORE_SUM(0)
	STORE_SUM(1)
	STORE_SUM(2)
	STORE_SUM(3)
	STORE_SUM(4)
	STORE_SUM(5)
	STORE_SUM(6)
	STORE_SUM(7)
	ADVANCE
	JMP group

long:
	MOVL $(const_DontFragment>>8), R13
	FRAGMENT_BITS(0)
	FRAGMENT_BITS(1)
	FRAGMENT_BITS(2)
	FRAGMENT_BITS(3)
	JNZ  load

	END_GROUPS
	MOVQ R10, ret+56(FP)
	VZEROUPPER
	RET
