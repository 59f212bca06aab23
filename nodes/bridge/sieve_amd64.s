#include "go_asm.h"
#include "textflag.h"
#include "../../vector/rows.h"

// HOME is in input.expected, for the row in hand.
#define HOME(offset) (input_expected+8*256+offset)(R9)(CX*8)

// LOCATE does table.homes for the first bucket of the MAC at an offset in the frame at R13, whose
// domain is R14.
#define LOCATE(offset, home) \
	MOVQ    offset(R8)(R13*1), AX \
	SHLQ    $16, AX               \
	SHRQ    $16, AX               \
	XORQ    R14, AX               \
	MULQ    8(R10)                \
	XORQ    DX, AX                \
	MULQ    16(R10)               \
	XORL    DX, AX                \
	ANDL    mask+52(FP), AX       \
	MOVL    AX, DX                \
	ANDL    R12, DX               \
	CMPL    AX, R11               \
	CMOVLCC DX, AX                \
	MOVL    AX, HOME(home)

// func locateRows(v *columns, rows []dataplane.Row, n *input, secret *[3]uint64, size, mask uint32)
TEXT ·locateRows(SB), NOSPLIT, $0-56
	MOVQ v+0(FP), DI
	MOVQ rows_base+8(FP), SI
	MOVQ rows_len+16(FP), CX
	MOVQ n+32(FP), R9
	MOVL size+48(FP), R11
	MOVQ secret+40(FP), R10
	MOVL mask+52(FP), R12
	SHRL $1, R12
	MOVQ columns_memory(DI), R8

	EACH_ROW
	MOVWLZX columns_In(DI)(BX*2), AX
	ANDL    $0xfff, AX
	SHLL    $5, AX
	MOVQ    (input_ports+port_domain)(R9)(AX*1), R14
	XORQ    (R10), R14
	MOVL    columns_Start(DI)(BX*4), R13
	LOCATE(0, 0)
	LOCATE(6, 4)
	INCQ    CX
	JNZ     row
	RET

// FIND is table.find in one bucket, for the key in the low word of x. It puts the sighting in AX, or
// stops. It uses DX and R13.
#define FIND(home, x) \
	MOVL         HOME(home), DX                  \
	SHLL         $6, DX                          \
	ADDQ         R11, DX                         \
	VPBROADCASTQ x, Y2                           \
	VPCMPEQQ     (DX), Y2, Y3                    \
	VMOVMSKPD    Y3, R13                         \
	ORL          $16, R13                        \
	TZCNTL       R13, R13                        \
	MOVL         bucket_sightings(DX)(R13*4), AX \
	MOVQ         (DX)(R13*8), R13                \
	VMOVQ        x, DX                           \
	CMPQ         DX, R13                         \
	JNE          done

#define PREFETCH(home) \
	MOVL       HOME(8*const_ahead+home), AX \
	SHLL       $6, AX                       \
	PREFETCHT0 (R11)(AX*1)

DATA macs<>+0(SB)/8, $0x8080050403020100
DATA macs<>+8(SB)/8, $0x80800b0a09080706
GLOBL macs<>(SB), RODATA|NOPTR, $16

// func switchRows(v *columns, rows []dataplane.Row, n *input, buckets *bucket, next *[vector.Size]dataplane.Edge) int
TEXT ·switchRows(SB), NOSPLIT, $0-64
	MOVQ    v+0(FP), DI
	MOVQ    rows_base+8(FP), SI
	MOVQ    rows_len+16(FP), CX
	MOVQ    n+32(FP), R9
	MOVQ    buckets+40(FP), R11
	MOVQ    columns_memory(DI), R8
	VMOVDQU macs<>(SB), X4

	EACH_ROW
	PREFETCH(0)
	PREFETCH(4)
	MOVWLZX  columns_In(DI)(BX*2), R12
	ANDL     $0xfff, R12
	MOVL     R12, R10
	SHLL     $5, R10
	LEAQ     input_ports(R9)(R10*1), R10 // the port that it came by
	MOVL     columns_Start(DI)(BX*4), R14
	VMOVDQU  (R8)(R14*1), X0
	VPSHUFB  X4, X0, X0
	VMOVDDUP port_domain(R10), X1
	VPOR     X1, X0, X0                  // the two keys
	VPSHUFD  $0xee, X0, X1

	// The source: another port leaves low bits in the difference, which turn into high ones.
	FIND(4, X1)
	ORL  input_now(R9), R12
	SUBL AX, R12
	RORL $const_portBits, R12
	CMPL R12, port_refresh(R10)
	JHI  done

	// The destination, as in topology.current.
	FIND(0, X0)
	MOVL input_now(R9), DX
	ADDL $((const_skew<<const_portBits)|0xfff), DX
	SUBL AX, DX
	SHRL $const_portBits, DX
	CMPL DX, port_lifetime(R10)
	JHI  done
	ANDL $0xfff, AX
	MOVL AX, R12
	SHLL $5, R12
	LEAQ input_ports(R9)(R12*1), R12 // the port that it leaves by
	MOVQ port_domain(R10), DX
	CMPQ DX, port_domain(R12)
	JNE  done

	MOVWLZX port_horizon(R10), DX
	CMPW    DX, port_horizon(R12)
	JEQ     done
	MOVL    columns_End(DI)(BX*4), DX
	SUBL    R14, DX
	CMPL    DX, $14
	JCS     done
	ADDL    columns_Cut(DI)(BX*4), DX
	CMPL    DX, port_longest(R12)
	JHI     done

	ADDL    $14, R14
	MOVL    R14, columns_L3(DI)(BX*4)
	MOVW    AX, columns_Out(DI)(BX*2)
	MOVWLZX port_edge(R12), AX
	MOVQ    next+48(FP), DX
	MOVW    AX, (DX)(BX*2)
	INCQ    CX
	JNZ     row

done:
	ADDQ rows_len+16(FP), CX
	MOVQ CX, ret+56(FP)
	VZEROUPPER
	RET
