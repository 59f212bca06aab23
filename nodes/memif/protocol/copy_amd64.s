#include "textflag.h"

// The other side's cache lines are on another core, so they are asked for this many packets ahead.
#define AHEAD 16

// FETCH starts loading the first lines of a packet: its source to read, and its destination to
// write. The bytes are PREFETCHW (DI)(DX*1), which the assembler lacks.
#define FETCH(packet) \
	MOVL       (R9)(packet*4), DX \
	PREFETCHT0 (SI)(DX*1)         \
	MOVL       (R8)(packet*4), DX \
	BYTE $0x0f; BYTE $0x0d; BYTE $0x0c; BYTE $0x17

// func copyAVX2(to []byte, toPositions []uint32, from []byte, fromPositions, lengths []uint32)
TEXT ·copyAVX2(SB), NOSPLIT, $0-120
	MOVQ to_base+0(FP), DI
	MOVQ toPositions_base+24(FP), R8
	MOVQ from_base+48(FP), SI
	MOVQ fromPositions_base+72(FP), R9
	MOVQ lengths_base+96(FP), R10
	MOVQ lengths_len+104(FP), R11
	XORL AX, AX                        // the packet to copy
	XORL BX, BX                        // the packet to fetch

prime:
	CMPQ BX, R11
	JEQ  packet
	FETCH(BX)
	INCQ BX
	CMPQ BX, $AHEAD
	JNE  prime
	PCALIGN $32

packet:
	CMPQ BX, R11
	JEQ  fetched
	FETCH(BX)
	INCQ BX

load:
	MOVL (R9)(AX*4), R12
	MOVL (R8)(AX*4), R13
	MOVL (R10)(AX*4), CX
	ADDQ SI, R12
	ADDQ DI, R13
	INCQ AX
	CMPQ CX, $32
	JB   short
	CMPQ CX, $64
	JA   long

	// Two moves that may overlap, so that no byte past the packet is read or written.
	VMOVDQU (R12), Y0
	VMOVDQU -32(R12)(CX*1), Y1
	VMOVDQU Y0, (R13)
	VMOVDQU Y1, -32(R13)(CX*1)
	JMP     packet

fetched:
	CMPQ AX, R11
	JNE  load
	VZEROUPPER
	RET

long:
	XORL DX, DX
	SUBQ $64, CX

line:
	VMOVDQU (R12)(DX*1), Y0
	VMOVDQU 32(R12)(DX*1), Y1
	VMOVDQU Y0, (R13)(DX*1)
	VMOVDQU Y1, 32(R13)(DX*1)
	ADDQ    $64, DX
	CMPQ    DX, CX
	JB      line
	VMOVDQU (R12)(CX*1), Y0
	VMOVDQU 32(R12)(CX*1), Y1
	VMOVDQU Y0, (R13)(CX*1)
	VMOVDQU Y1, 32(R13)(CX*1)
	JMP     packet

short:
	SUBQ $1, CX
	JB   packet
	MOVB (R12)(CX*1), DX
	MOVB DX, (R13)(CX*1)
	JMP  short
