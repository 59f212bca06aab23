#include "go_asm.h"
#include "textflag.h"
#include "../../vector/rows.h"

// PAIR_HASH does vector.Hasher.Pair of DX and b, into DX. It needs the flows in R9, and uses b.
#define PAIR_HASH(b) \
	XORQ  (hashed_Hasher+secret_k0)(R9), DX    \
	XORQ  (hashed_Hasher+secret_k1)(R9), b     \
	MULXQ b, b, DX                             \
	XORQ  b, DX                                \
	MULXQ (hashed_Hasher+secret_k2)(R9), b, DX \
	XORQ  b, DX

// TRANSPORT makes AX the protocol above the ports, or leaves the row. It uses DX.
#define TRANSPORT(proto, ports) \
	MOVBLZX proto, AX           \
	MOVL    $(1<<const_asmTCP|1<<const_asmUDP), DX \
	CMPL    AX, $32             \
	JCC     other               \
	BTL     AX, DX              \
	JCC     other               \
	SHLQ    $32, AX             \
	MOVL    ports, DX           \
	ORQ     DX, AX

// Where the outer headers are, counted from the inner frame.
#define UDP (-const_headerLen)
#define IP (UDP-20)
#define FRAME (IP-14)

// func encap4(v *columns, rows []dataplane.Row, left *[vector.Size]dataplane.Row, byID *vector.PerInterface[*tunnel.Tunnel], flows *hashed) int
TEXT ·encap4(SB), NOSPLIT, $16-64
	MOVQ v+0(FP), DI
	MOVQ rows_base+8(FP), SI
	MOVQ rows_len+16(FP), CX
	MOVQ columns_memory(DI), R8
	XORL R10, R10

	EACH_ROW
	MOVQ    byID+40(FP), R11
	MOVWLZX columns_Out(DI)(BX*2), AX
	MOVQ    (R11)(AX*8), R11                 // the tunnel
	MOVL    columns_Start(DI)(BX*4), R12
	MOVL    columns_End(DI)(BX*4), R13
	SUBL    R12, R13
	ADDL    $-IP, R13                        // the outer length
	MOVL    R12, AX
	SUBL    columns_Buffer(DI)(BX*4), AX
	CMPL    AX, $64                          // the headroom
	JCS     other
	CMPL    columns_Cut(DI)(BX*4), $0
	JNE     other
	CMPL    R13, entry_sieved(R11)
	JHI     other
	MOVQ    entry_Path(R11), AX
	CMPW    R13, (AX)                        // the learned MTU
	JHI     other
	ADDQ    R8, R12                          // the inner frame

	// R14 becomes the class, and DX the hash of ip.FlowHasher.Frames.
	MOVQ    flows+48(FP), R9
	MOVL    12(R12), R14
	MOVL    R14, AX
	ANDL    $0xffffff, AX
	CMPL    AX, $0x450008
	JNE     six
	CMPL    R13, $(14+20+4-IP)
	JCS     other
	TESTW   $0xff3f, 20(R12)                 // a fragment
	JNZ     other
	SHRL    $24, R14
	TRANSPORT(23(R12), 34(R12))
	MOVQ    26(R12), DX

hash:
	PAIR_HASH(AX)
	SHRQ $32, DX
	MOVL DX, hashed_Hashes(R9)(BX*4)

	VMOVDQU (entry_template+32)(R11), Y0
	VMOVDQU (entry_template+64)(R11), Y1
	VMOVDQU Y0, -64(R12)
	VMOVDQU Y1, -32(R12)
	ORL     $const_dynamicPorts, DX
	MOVBEW  DX, UDP(R12)
	LEAL    -20(R13), AX
	MOVBEW  AX, (UDP+4)(R12)
	BSWAPL  R13
	SHLL    $8, R14
	LEAL    0x45(R13)(R14*1), AX
	MOVL    AX, IP(R12)
	SHRL    $16, R13
	ADDL    R14, R13
	ADDL    entry_sum(R11), R13
	RORXL   $16, R13, AX
	ADDL    R13, AX
	NOTL    AX
	SHRL    $16, AX
	MOVW    AX, (IP+10)(R12)

	SUBQ    R8, R12
	LEAL    FRAME(R12), AX
	MOVL    AX, columns_Start(DI)(BX*4)
	LEAL    IP(R12), AX
	MOVL    AX, columns_L3(DI)(BX*4)
	LEAL    UDP(R12), AX
	MOVL    AX, columns_L4(DI)(BX*4)
	MOVL    entry_hop(R11), AX
	MOVL    AX, columns_Hop(DI)(BX*4)
	MOVWLZX entry_out(R11), AX
	MOVW    AX, columns_Out(DI)(BX*2)
	MOVWLZX entry_vrf(R11), AX
	MOVW    AX, columns_VRF(DI)(BX*2)
	MOVW    $0, columns_In(DI)(BX*2)
	MOVB    $const_asmUDP, columns_Proto(DI)(BX*1)
	ANDB    $const_asmCaptured, columns_Flags(DI)(BX*1)
	END_ROW
	MOVQ R10, ret+56(FP)
	VZEROUPPER
	RET

six:
	ANDL    $0xf0ffff, AX
	CMPL    AX, $0x60dd86
	JNE     other
	CMPL    R13, $(14+40+4-IP)
	JCS     other
	BSWAPL  R14
	SHRL    $4, R14
	MOVBLZX R14, R14
	TRANSPORT(20(R12), 54(R12))
	MOVQ    AX, rest-8(SP)
	MOVQ    38(R12), DX
	MOVQ    46(R12), AX
	PAIR_HASH(AX)
	XORQ    DX, rest-8(SP)
	MOVQ    22(R12), DX
	MOVQ    30(R12), AX
	PAIR_HASH(AX)
	MOVQ    rest-8(SP), AX
	JMP     hash

other:
	MOVQ left+32(FP), R9
	JMP  leave
