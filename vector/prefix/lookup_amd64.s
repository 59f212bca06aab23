#include "go_asm.h"
#include "textflag.h"

// R8 is the keys, R9 their positions, R10 the values, R11 the arena, and DI where the next row
// that has further to go is listed. SI counts up to the end of the rows, at R12.
#define SETUP \
	MOVQ t+0(FP), DX           \
	MOVQ b+8(FP), DI           \
	MOVQ Table_arena(DX), R11  \
	MOVQ Batch_keys(DI), R8    \
	MOVQ Batch_at(DI), R9      \
	MOVQ Batch_values(DI), R10 \
	ADDQ $Batch_rows, DI       \
	MOVQ DI, R13

// KEEP stores the entry in AX for the row in BX, and keeps the row listed if the entry is a branch.
#define KEEP \
	MOVL AX, (R10)(BX*4) \
	MOVB BX, (DI)        \
	SHRL $31, AX         \
	ADDQ AX, DI

// ROOT loads the root's entry for the i-th row from BX.
#define ROOT(i) \
	MOVL    (4*i)(R9)(BX*4), AX \
	MOVBELL (R8)(AX*1), AX      \
	SHRL    $16, AX

#define ENTER(i, lane, x) \
	ROOT(i) \
	VPINSRD $lane, (DX)(AX*4), x, x

// func enterBMI2(t *Table, b *Batch, rows []vector.Row) int
TEXT ·enterBMI2(SB), NOSPLIT, $0-48
	SETUP
	MOVQ Table_root(DX), DX
	MOVQ rows_base+16(FP), R12
	MOVQ rows_len+24(FP), SI
	MOVQ $0x0101010101010101, R14
	ADDQ SI, R12
	NEGQ SI
	PCALIGN $32

	// Eight neighbouring rows at a time, while there are such.
group:
	CMPQ    SI, $-8
	JGT     rest
	MOVBLZX (R12)(SI*1), BX
	MOVBLZX 7(R12)(SI*1), AX
	SUBL    BX, AX
	CMPL    AX, $7
	JNE     rest
	ROOT(0)
	VMOVD   (DX)(AX*4), X0
	ROOT(4)
	VMOVD   (DX)(AX*4), X1
	ENTER(1, 1, X0)
	ENTER(5, 1, X1)
	ENTER(2, 2, X0)
	ENTER(6, 2, X1)
	ENTER(3, 3, X0)
	ENTER(7, 3, X1)
	VINSERTI128 $1, X1, Y0, Y0
	VMOVDQU   Y0, (R10)(BX*4)
	VMOVMSKPS Y0, AX
	PDEPQ     R14, AX, CX
	IMUL3Q    $0xff, CX, CX
	MOVQ      (R12)(SI*1), BX
	PEXTQ     CX, BX, BX
	MOVQ      BX, (DI)
	POPCNTL   AX, AX
	ADDQ      AX, DI
	ADDQ      $8, SI
	JMP       group

rest:
	VZEROUPPER
	TESTQ SI, SI
	JZ    done

row:
	MOVBLZX (R12)(SI*1), BX
	ROOT(0)
	MOVL    (DX)(AX*4), AX
	KEEP
	INCQ    SI
	JNZ     row

done:
	SUBQ R13, DI
	MOVQ DI, ret+40(FP)
	RET

// func descendBMI2(t *Table, b *Batch, count, depth int) int
TEXT ·descendBMI2(SB), NOSPLIT, $0-40
	SETUP
	ADDQ depth+24(FP), R8
	MOVQ count+16(FP), SI
	LEAQ (DI)(SI*1), R12
	NEGQ SI
	MOVQ $(4*const_branch), AX // so that an entry needs no masking
	SUBQ AX, R11
	CMPB (Batch_large-Batch_rows)(R13), $0
	JEQ  row
	MOVQ SI, CX

prefetch:
	MOVBLZX    (R12)(CX*1), BX
	MOVL       (R10)(BX*4), AX
	PREFETCHT0 (R11)(AX*4)
	PREFETCHT0 64(R11)(AX*4)
	INCQ       CX
	JNZ        prefetch
	PCALIGN    $32

row:
	MOVBLZX (R12)(SI*1), BX
	MOVL    (R9)(BX*4), AX
	MOVBLZX (R8)(AX*1), CX      // the key's byte
	MOVL    (R10)(BX*4), AX
	LEAQ    (R11)(AX*4), R14    // the node
	MOVL    CX, DX
	SHRL    $5, DX
	NOTL    CX
	SHLXL   CX, (R14)(DX*4), AX
	POPCNTL AX, AX
	MOVBLZX (4*const_bitmapWords)(R14)(DX*1), DX
	ADDL    DX, AX
	MOVL    (4*const_headerWords-4)(R14)(AX*4), AX
	KEEP
	INCQ    SI
	JNZ     row

	SUBQ R13, DI
	MOVQ DI, ret+32(FP)
	RET
