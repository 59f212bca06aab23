#include "go_asm.h"
#include "textflag.h"

// func guessAVX2(buckets []Bucket, homes *Homes, rows []vector.Row, ids *[vector.Size]uint32, entries unsafe.Pointer, size uintptr)
TEXT ·guessAVX2(SB), NOSPLIT, $0-80
	MOVQ buckets_base+0(FP), R8
	MOVQ homes+24(FP), DI
	MOVQ rows_base+32(FP), SI
	MOVQ rows_len+40(FP), CX
	MOVQ ids+56(FP), R9
	MOVQ entries+64(FP), R10
	MOVQ size+72(FP), R11
	ADDQ CX, SI
	NEGQ CX
	PCALIGN $32

row:
	MOVBLZX      (SI)(CX*1), BX
	MOVL         Homes_Bucket(DI)(BX*4), AX
	SHLQ         $5, AX
	ADDQ         R8, AX
	VPBROADCASTB Homes_Tag(DI)(BX*1), X0
	VPCMPEQB     Bucket_tags(AX), X0, X0
	VPMOVMSKB    X0, DX
	ORL          $(1<<(const_slots-1)), DX
	TZCNTL       DX, DX
	MOVL         Bucket_ids(AX)(DX*4), AX
	MOVL         AX, (R9)(BX*4)
	IMULQ        R11, AX
	PREFETCHT0   (R10)(AX*1)
	INCQ         CX
	JNZ          row
	RET
