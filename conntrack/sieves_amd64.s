#include "go_asm.h"
#include "textflag.h"
#include "../vector/rows.h"

// Besides the registers of rows.h, R11 is the lookup and R12 the table.
#define SETUP \
	MOVQ t+0(FP), R12           \
	MOVQ l+8(FP), R11           \
	MOVQ v+16(FP), DI           \
	MOVQ rows_base+24(FP), SI   \
	MOVQ rows_len+32(FP), CX    \
	MOVQ columns_memory(DI), R8 \
	LEAQ Lookup_left(R11), R9   \
	XORL R10, R10

#define Lookup_buckets Lookup_homes
#define Lookup_tags (Lookup_homes+1024)

// ends shuffles the 16 bytes from the TTL on into the source's word and the destination's, each
// with the protocol.
DATA ends<>+0(SB)/8, $0x040506070c0d8001
DATA ends<>+8(SB)/8, $0x08090a0b0e0f8001
GLOBL ends<>(SB), RODATA|NOPTR, $16

// KEYS makes and stores the keys of rows i and i+4. It leaves the two products of each in y, and
// their flips in dword i of each half of Y4.
#define KEYS(i, x, y) \
	MOVL         (columns_L3+4*i)(DI)(BX*4), AX    \
	MOVL         (columns_L3+4*i+16)(DI)(BX*4), DX \
	VMOVDQU      8(R8)(AX*1), x                    \
	VINSERTI128  $1, 8(R8)(DX*1), y, y             \
	VPSHUFB      Y8, y, y                          \
	VPSHUFD      $0x4e, y, Y5                      \
	VPCMPGTQ     Y5, y, Y6                         \
	VPSHUFD      $0, Y6, Y6                        \
	VPBLENDVB    Y6, Y5, y, y                      \
	VPBLENDD     $(0x11<<i), Y6, Y4, Y4            \
	VPANDN       y, Y9, y                          \
	VPOR         Y10, y, y                         \
	VMOVDQU      x, (16*i)(R13)                    \
	VEXTRACTI128 $1, y, (16*i+64)(R13)             \
	VPADDD       Y11, y, y                         \
	VPSRLQ       $32, y, Y5                        \
	VPMULUDQ     Y5, y, y

// BYTES stores the low byte of each dword of y.
#define BYTES(x, y, column) \
	VPSHUFB      Y15, y, y \
	VEXTRACTI128 $1, y, X7 \
	VPUNPCKLDQ   X7, x, x  \
	VMOVQ        x, column(R11)(BX*1)

#define PREFETCH_BUCKET(i) \
	MOVL       (Lookup_buckets+4*i)(R11)(BX*4), AX \
	SHLQ       $5, AX                              \
	PREFETCHT0 (R14)(AX*1)

// func sieveKeys(t *view, l *Lookup, v *columns, rows []vector.Row, zone Zone) int
TEXT ·sieveKeys(SB), NOSPLIT, $0-64
	SETUP
	MOVQ           view_buckets(R12), R14
	VBROADCASTI128 ends<>(SB), Y8
	MOVL           $0xff, AX // the protocol goes from the second word
	VMOVQ          AX, X9
	VPSLLDQ        $8, X9, X9
	VINSERTI128    $1, X9, Y9, Y9
	MOVL           $const_kindUsed, AX
	VMOVQ          AX, X10
	MOVWLZX        zone+48(FP), AX
	VPINSRQ        $1, AX, X10, X10
	VINSERTI128    $1, X10, Y10, Y10
	VBROADCASTI128 (view_hasher+keyHasher_offsets)(R12), Y11
	SPLAT(20, X12, Y12)
	SPLAT(0x01010101, X13, Y13)
	SPLAT((const_asmTCP*0x01010101), X14, Y14)
	SPLAT(0x0c080400, X15, Y15)

group:
	GROUP(rest, leave)
	MOVQ      EVERY_BYTE(const_asmUnkeyable), AX
	TESTQ     AX, columns_Flags(DI)(BX*1)
	JNZ       leave
	VMOVQ     columns_Proto(DI)(BX*1), X0
	MOVQ      EVERY_BYTE(const_asmUDP), AX
	VMOVQ     AX, X1
	VPCMPEQB  X0, X1, X1
	VPCMPEQB  X0, X14, X0
	VPOR      X1, X0, X0
	VPMOVMSKB X0, AX
	CMPB      AX, $0xff
	JNE       leave
	VPMOVMSKB X1, AX
	CMPB      AX, $0xff
	SETNE     AX
	ORB       AX, Lookup_varied(R11)
	VPADDD    columns_L3(DI)(BX*4), Y12, Y0
	VPCMPEQD  columns_L4(DI)(BX*4), Y0, Y1
	VMOVDQU   columns_End(DI)(BX*4), Y2
	VPSUBD    Y0, Y2, Y2
	VPSRLD    $3, Y2, Y2
	VPXOR     Y3, Y3, Y3
	VPCMPEQD  Y3, Y2, Y2                    // fewer than 8 bytes follow the header
	VPANDN    Y1, Y2, Y1
	VMOVMSKPS Y1, AX
	CMPL      AX, $0xff
	JNE       leave

	LEAQ  (BX)(BX*1), R13
	LEAQ  Lookup_keys(R11)(R13*8), R13
	KEYS(0, X0, Y0)
	KEYS(1, X1, Y1)
	KEYS(2, X2, Y2)
	KEYS(3, X3, Y3)
	VPAND Y13, Y4, Y4
	BYTES(X4, Y4, Lookup_flip)
	MOVQ  EVERY_BYTE(const_Member), AX
	MOVQ  AX, Lookup_Role(R11)(BX*1)

	// This is keyHasher.spread. Y0 is the low halves of the sums, and Y1 the high ones.
	VPUNPCKLQDQ  Y1, Y0, Y4
	VPUNPCKHQDQ  Y1, Y0, Y0
	VPADDQ       Y0, Y4, Y4
	VPUNPCKLQDQ  Y3, Y2, Y5
	VPUNPCKHQDQ  Y3, Y2, Y2
	VPADDQ       Y2, Y5, Y5
	VSHUFPS      $0x88, Y5, Y4, Y0
	VSHUFPS      $0xdd, Y5, Y4, Y1
	VPBROADCASTD (view_hasher+keyHasher_factors)(R12), Y2
	VPBROADCASTD (view_hasher+keyHasher_factors+4)(R12), Y3
	VPBROADCASTD (view_hasher+keyHasher_factors+8)(R12), Y4
	VPBROADCASTD view_size(R12), Y5
	VPMULLD      Y2, Y1, Y1
	VPSRLD       $15, Y1, Y2
	VPXOR        Y1, Y2, Y2
	VPADDD       Y2, Y0, Y0
	VPMULLD      Y3, Y0, Y0
	VPSRLD       $16, Y0, Y2
	VPXOR        Y2, Y0, Y0
	VPSRLD       $24, Y1, Y1
	VPXOR        Y0, Y1, Y1
	VPMAXUB      Y13, Y1, Y1
	BYTES(X1, Y1, Lookup_tags)
	VPMULLD      Y4, Y0, Y0
	VPSRLQ       $32, Y0, Y1
	VPMULUDQ     Y5, Y0, Y0
	VPMULUDQ     Y5, Y1, Y1
	VPSRLQ       $32, Y0, Y0
	VPBLENDD     $0xaa, Y1, Y0, Y0
	VMOVDQU      Y0, Lookup_buckets(R11)(BX*4)
	PREFETCH_BUCKET(0)
	PREFETCH_BUCKET(1)
	PREFETCH_BUCKET(2)
	PREFETCH_BUCKET(3)
	PREFETCH_BUCKET(4)
	PREFETCH_BUCKET(5)
	PREFETCH_BUCKET(6)
	PREFETCH_BUCKET(7)
	ADVANCE
	JMP          group

	END_GROUPS
	MOVQ R10, ret+56(FP)
	VZEROUPPER
	RET

// words packs the low word of each dword together.
DATA words<>+0(SB)/8, $0x0d0c090805040100
DATA words<>+8(SB)/8, $0
GLOBL words<>(SB), RODATA|NOPTR, $16

// FLOWS gives AX and DX the offsets of the flows of rows i and i+4.
#define FLOWS(i) \
	MOVL (Lookup_Flow+4*i)(R11)(BX*4), AX    \
	MOVL (Lookup_Flow+4*i+16)(R11)(BX*4), DX \
	SHLQ $6, AX                              \
	SHLQ $6, DX

// ENTRIES loads those two flows from their paths to their deadline, and from their last count on. It
// gathers in Y8 the bits in which their keys differ from the rows', which BP points to.
#define ENTRIES(i, x, y, xTail, yTail) \
	FLOWS(i)                                                     \
	PAIR(Flow_key(R14)(AX*1), Flow_key(R14)(DX*1), X9, Y9)       \
	PAIR((16*i)(BP), (16*i+64)(BP), X10, Y10)                    \
	PAIR(Flow_Paths(R14)(AX*1), Flow_Paths(R14)(DX*1), x, y)     \
	PAIR(48(R14)(AX*1), 48(R14)(DX*1), xTail, yTail)             \
	VPXOR Y9, Y10, Y9                                            \
	VPOR  Y9, Y8, Y8

#define TCP_FLAGS(i) \
	MOVL    (columns_L4+4*i)(DI)(BX*4), AX \
	VPINSRB $i, 13(R8)(AX*1), X0, X0

// func admitGroups(t *view, l *Lookup, v *columns, rows []vector.Row, a *Admission, byProto, next *[256]uint16) int
TEXT ·admitGroups(SB), NOSPLIT, $8-80
	SETUP
	MOVQ           a+48(FP), R13
	MOVQ           view_flows(R12), R14
	VPBROADCASTD   view_tick(R12), Y15
	VPBROADCASTD   Admission_Generation(R13), Y14
	VBROADCASTI128 words<>(SB), Y13
	MOVQ           byProto+56(FP), R12

group:
	GROUP(rest, leave)
	MOVQ  EVERY_BYTE(const_asmSix), AX
	ANDQ  columns_Flags(DI)(BX*1), AX
	ORQ   Lookup_Role(R11)(BX*1), AX // all are members
	JNZ   leave
	MOVQ  EVERY_BYTE(const_asmUDP), DX
	VPBROADCASTW (2*const_asmUDP)(R12), X12
	CMPQ  DX, columns_Proto(DI)(BX*1)
	JNE   tcp

flows:
	LEAQ   (BX)(BX*1), BP
	LEAQ   Lookup_keys(R11)(BP*8), BP
	VPXOR  Y8, Y8, Y8
	ENTRIES(0, X0, Y0, X4, Y4)
	ENTRIES(1, X1, Y1, X5, Y5)
	ENTRIES(2, X2, Y2, X6, Y6)
	ENTRIES(3, X3, Y3, X7, Y7)
	VPTEST Y8, Y8
	JNZ    leave
	TRANSPOSE(Y0, Y1, Y2, Y3, Y8) // the two paths, generation, deadline
	VPUNPCKHDQ  Y5, Y4, Y8
	VPUNPCKHDQ  Y7, Y6, Y9
	VPUNPCKLQDQ Y9, Y8, Y8        // state, flags and port

	// Y9 has the flips, and Y0 becomes the path of each row's direction.
	VPMOVZXBD Lookup_flip(R11)(BX*1), Y9
	VPSLLD    $31, Y9, Y9
	VPSLLD    $23, Y8, Y10
	VPXOR     Y9, Y10, Y10
	VBLENDVPS Y10, Y1, Y0, Y0
	VPMOVZXWD columns_In(DI)(BX*2), Y1
	VPBLENDW  $0xaa, Y0, Y1, Y1
	VPCMPEQD  Y0, Y1, Y1
	VPCMPEQD  Y14, Y2, Y2
	VPSUBD    Y15, Y3, Y3
	VPAND     Y1, Y2, Y2
	VPANDN    Y2, Y3, Y2
	UNLESS_ALL(Y2, leave)

	VPSRLD  $16, Y0, Y0
	VPSHUFB Y13, Y0, Y0
	VPERMQ  $8, Y0, Y0
	VMOVDQU X0, Admission_Admitted(R13)(BX*2)
	MOVQ    next+64(FP), AX
	VMOVDQU X12, (AX)(BX*2)

	// Only a row from the inside end gets the outside endpoint.
	VPSLLD      $21, Y8, Y8 // greaterInside
	VPXOR       Y9, Y8, Y8
	VPSRAD      $31, Y8, Y8
	VPUNPCKHQDQ Y5, Y4, Y4
	VPUNPCKHQDQ Y7, Y6, Y6
	VPUNPCKLDQ  Y8, Y8, Y5
	VPUNPCKHDQ  Y8, Y8, Y7
	VPSRLQ      $16, Y4, Y4
	VPSRLQ      $16, Y6, Y6
	VPANDN      Y4, Y5, Y4
	VPANDN      Y6, Y7, Y6
	UNPAIR(X4, Y4, Admission_Outside(R13)(BX*8), (Admission_Outside+32)(R13)(BX*8))
	UNPAIR(X6, Y6, (Admission_Outside+16)(R13)(BX*8), (Admission_Outside+48)(R13)(BX*8))
	ADVANCE
	JMP group

	// Each row must be UDP, or TCP without a SYN. X12 has their edges.
tcp:
	TCP_FLAGS(0)
	TCP_FLAGS(1)
	TCP_FLAGS(2)
	TCP_FLAGS(3)
	TCP_FLAGS(4)
	TCP_FLAGS(5)
	TCP_FLAGS(6)
	TCP_FLAGS(7)
	VMOVQ        columns_Proto(DI)(BX*1), X1
	MOVQ         EVERY_BYTE(const_asmTCP), AX
	VMOVQ        AX, X2
	VMOVQ        DX, X3
	VPCMPEQB     X1, X2, X2
	VPCMPEQB     X1, X3, X3
	VPSLLW       $6, X0, X0 // SYN
	VPANDN       X2, X0, X0
	VPOR         X3, X0, X0
	VPMOVSXBW    X2, X2
	VPBROADCASTW (2*const_asmTCP)(R12), X3
	VPBLENDVB    X2, X3, X12, X12
	VPMOVMSKB    X0, AX
	CMPB         AX, $0xff
	JEQ          flows

	END_GROUPS
	MOVQ R10, ret+72(FP)
	VZEROUPPER
	RET

// FLOW points AX at the row's flow.
#define FLOW \
	MOVL Lookup_Flow(R11)(BX*4), AX \
	SHLQ $6, AX                     \
	ADDQ view_flows(R12), AX

// func sieveAdmitted(t *view, l *Lookup, v *columns, rows []vector.Row, a *Admission, byProto, next *[256]uint16) int
TEXT ·sieveAdmitted(SB), NOSPLIT, $8-80
	SETUP
	MOVQ    a+48(FP), R13
	EACH_ROW
	FLOW
	LEAQ    (BX)(BX*1), R14
	VMOVDQU Lookup_keys(R11)(R14*8), X0
	VPXOR   Flow_key(AX), X0, X0
	VPTEST  X0, X0
	JNZ     leave
	MOVL    Flow_deadline(AX), DX
	CMPL    DX, view_tick(R12)
	JMI     leave
	MOVL    Flow_Generation(AX), DX
	CMPL    DX, Admission_Generation(R13)
	JNE     leave
	CMPB    Lookup_varied(R11), $0
	JNE     varied

ordinary:
	// R14 is the state and the flags, with the outside endpoint above them.
	MOVQ    Flow_state(AX), R14
	MOVBLZX Lookup_flip(R11)(BX*1), BP
	RORXL   $8, R14, DX
	XORL    BP, DX
	ANDL    $const_flipped, DX
	MOVL    Flow_Paths(AX)(DX*4), DX
	CMPW    DX, columns_In(DI)(BX*2)
	JNE     leave
	SHRL    $16, DX
	MOVW    DX, Admission_Admitted(R13)(BX*2)
	SHRQ    $16, R14
	JNZ     translated

outside:
	MOVQ    R14, Admission_Outside(R13)(BX*8)
	MOVBLZX Flow_key(AX), DX
	MOVQ    byProto+56(FP), AX
	MOVWLZX (AX)(DX*2), DX
	MOVQ    next+64(FP), AX
	MOVW    DX, (AX)(BX*2)
	END_ROW
	MOVQ    R10, ret+72(FP)
	VZEROUPPER
	RET

translated:
	MOVBLZX Flow_flags(AX), DX
	SHRL    $2, DX             // greaterInside
	XORL    BP, DX
	ANDL    $1, DX
	DECQ    DX
	ANDQ    DX, R14
	JMP     outside

	// These tests take no branch on the kind of packet, which cannot be foreseen.
varied:
	CMPB    Lookup_Role(R11)(BX*1), $const_Error
	JAE     leave
	MOVL    columns_L4(DI)(BX*4), DX
	MOVBLZX 13(R8)(DX*1), DX
	XORL    BP, BP
	CMPB    Flow_key(AX), $const_asmTCP
	CMOVLNE BP, DX
	TESTL   $const_asmSYN, DX
	JNZ     leave
	SHLQ    $4, R14
	LEAQ    Lookup_wide(R11)(R14*1), R14
	MOVL    Lookup_Flow(R11)(BX*4), DX
	SHLQ    $5, DX
	ADDQ    view_wide(R12), DX
	TESTB   $(const_kindSix>>8), (Flow_key+1)(AX)
	CMOVQEQ R14, DX
	VMOVDQU (R14), Y0
	VPXOR   (DX), Y0, Y0
	VPTEST  Y0, Y0
	JZ      ordinary
	JMP     leave

// func sieveUDP(t *view, l *Lookup, v *columns, rows []vector.Row, a *Admission, next *[256]uint16) int
TEXT ·sieveUDP(SB), NOSPLIT, $8-72
	SETUP
	EACH_ROW
	MOVQ    a+48(FP), AX
	CMPW    Admission_Admitted(AX)(BX*2), $-1
	JEQ     leave
	FLOW
	MOVBLZX Flow_state(AX), R14
	CMPL    R14, $const_UDPReplied
	JA      leave

	// A row that has a flow has its header. R13 is its length on the wire, from L3.
	MOVL    columns_End(DI)(BX*4), R13
	ADDL    columns_Cut(DI)(BX*4), R13
	MOVL    columns_L4(DI)(BX*4), BP
	MOVBELL 4(R8)(BP*1), DX
	SHRL    $16, DX
	ADDL    DX, BP
	CMPL    BP, R13
	JA      leave
	CMPL    DX, $8
	JB      leave
	SUBL    columns_L3(DI)(BX*4), R13

	MOVBLZX Flow_flags(AX), BP
	MOVBLZX Lookup_flip(R11)(BX*1), DX
	XORL    BP, DX
	ANDL    $const_flipped, DX
	CMPL    DX, R14                    // a reply, to a flow that has had none
	JA      leave

	// Both counts at once: the packets are the low half.
	SHLQ  $32, R13
	INCQ  R13
	ADDQ  Flow_counts(AX)(DX*8), R13
	JC    leave
	TESTL R13, R13
	JZ    leave
	MOVQ  R13, Flow_counts(AX)(DX*8)

	ANDL    $const_translated, BP
	ORL     R14, BP
	MOVL    view_udp(R12)(BP*4), DX
	MOVL    DX, Flow_deadline(AX)
	MOVQ    columns_Time(DI)(BX*8), DX
	MOVQ    DX, Flow_last(AX)
	TESTB   $const_asmSix, columns_Flags(DI)(BX*1)
	JNZ     six

taken:
	END_ROW
	MOVQ    R10, ret+64(FP)
	RET

six:
	MOVQ next+56(FP), AX
	MOVW $const_asmSix, (AX)(BX*2)
	JMP  taken

// LATEST moves a sequence number on to r, unless it is past that. It uses DX.
#define LATEST(field, r) \
	MOVL    field, DX \
	CMPL    DX, r     \
	CMOVLMI r, DX     \
	MOVL    DX, field

// func sieveTCP(t *view, l *Lookup, v *columns, rows []vector.Row, a *Admission) int
TEXT ·sieveTCP(SB), NOSPLIT, $8-64
	SETUP
	EACH_ROW
	MOVQ a+48(FP), AX
	CMPW Admission_Admitted(AX)(BX*2), $-1
	JEQ  done
	FLOW
	CMPB Flow_state(AX), $const_Established
	JNE  done
	MOVBLZX Flow_flags(AX), BP
	TESTL   $const_proxied, BP
	JNZ     done
	CMPL    (Flow_counts+8+count_packets)(AX), $0
	JEQ     done
	MOVBLZX Lookup_flip(R11)(BX*1), R10
	XORL    BP, R10
	ANDL    $const_flipped, R10

	// X0 is the new counts, and X1 where they go.
	MOVL  columns_End(DI)(BX*4), R13
	ADDL  columns_Cut(DI)(BX*4), R13
	MOVL  R13, DX
	SUBL  columns_L3(DI)(BX*4), DX
	SHLQ  $32, DX
	INCQ  DX
	LEAQ  Flow_counts(AX)(R10*8), R14
	ADDQ  (R14), DX
	JC    done
	TESTL DX, DX
	JZ    done
	VMOVQ DX, X0
	VMOVQ R14, X1

	// R9 is the sender and R10 the receiver. X2 is the connection.
	MOVL  Lookup_Flow(R11)(BX*4), DX
	SHLQ  $6, DX
	ADDQ  view_details(R12), DX
	VMOVQ DX, X2
	IMUL3L $peer__size, R10, R10
	LEAQ  (detail_tcp+connection_peers)(DX)(R10*1), R9
	NEGQ  R10
	LEAQ  (detail_tcp+connection_peers+peer__size)(DX)(R10*1), R10

	// AX is the header, which may have timestamps and no other option. R13 becomes the segment's end.
	MOVL    columns_L4(DI)(BX*4), AX
	MOVWLZX 12(R8)(AX*1), DX
	ANDL    $(const_significantFlags<<8|0xf0), DX
	LEAL    20(AX), R14
	CMPL    DX, $(const_asmACK<<8|0x50)
	JEQ     header
	ADDL    $12, R14
	CMPL    DX, $(const_asmACK<<8|0x80)
	JNE     done
	CMPL    20(R8)(AX*1), $0x0a080101
	JNE     done

header:
	CMPL    R14, columns_End(DI)(BX*4)
	JA      done
	SUBL    R14, R13
	ADDQ    R8, AX
	MOVBELL 4(AX), R14
	ADDL    R14, R13

	// Each bound that is broken sets the sign of BP. R14 becomes the acknowledgement.
	MOVL    peer_maxEnd(R9), BP
	MOVL    BP, DX
	SUBL    R14, BP
	SUBL    R13, DX
	ORL     DX, BP
	MOVL    peer_maxWindow(R10), DX
	TESTL   DX, DX
	JZ      done
	ADDL    R13, DX
	SUBL    peer_end(R9), DX
	ORL     DX, BP
	MOVBELL 8(AX), R14
	MOVL    peer_end(R10), DX
	SUBL    R14, DX
	ORL     DX, BP
	JMI     done
	CMPL    DX, $const_minAckLag
	JA      lagging

window:
	MOVWLZX 14(AX), AX
	ROLW    $8, AX
	TESTL   AX, AX
	JZ      done

	// Both sides are past the handshake, and are being checked. BP and DX have offer, then progress.
	MOVWLZX peer_offer(R9), BP
	MOVWLZX peer_offer(R10), DX
	TESTL   $const_offeredScaling, DX
	JZ      scaled
	ANDL    $const_offeredShift, BP
	SHLXL   BP, AX, AX
	MOVWLZX peer_offer(R9), BP

scaled:
	ANDL $(const_offerUnknown|const_sentACK<<8), BP
	ANDL $(const_offerUnknown|(const_synAcked|const_sentFIN)<<8), DX
	LEAL (BP)(DX*2), DX
	CMPL DX, $(const_sentACK<<8+2*const_synAcked<<8)
	JNE  done
	MOVL peer_maxWindow(R9), DX
	TESTL DX, DX
	JZ   done

	// It is accepted.
	CMPL    DX, AX
	CMOVLCS AX, DX
	MOVL    DX, peer_maxWindow(R9)
	ADDL    R14, AX
	LATEST(peer_maxEnd(R10), AX)
	LATEST(peer_maxAck(R9), R14)
	MOVBLZX peer_progress(R9), AX
	MOVL    AX, BP
	ORL     $const_awaitsAck, BP
	LATEST(peer_end(R9), R13)
	CMOVLMI BP, AX
	MOVB    AX, peer_progress(R9)
	MOVBLZX peer_progress(R10), DX
	MOVL    DX, BP
	ANDL    $~const_awaitsAck, BP
	CMPL    R14, peer_end(R10)
	CMOVLEQ BP, DX
	MOVB    DX, peer_progress(R10)
	ORL     AX, DX
	ANDL    $const_awaitsAck, DX
	SHRL    $3, DX
	VMOVQ   X2, AX
	MOVB    $0, (detail_tcp+connection_oddFlags)(AX)
	VMOVQ   X1, AX
	VMOVQ   X0, (AX)
	ANDQ    $~63, AX
	MOVBLZX Flow_flags(AX), BP
	ANDL    $const_translated, BP
	ORL     BP, DX
	MOVL    view_established(R12)(DX*4), DX
	MOVL    DX, Flow_deadline(AX)
	MOVQ    columns_Time(DI)(BX*8), DX
	MOVQ    DX, Flow_last(AX)
	INCQ    CX
	JNZ     row

done:
	ADDQ rows_len+32(FP), CX
	MOVQ CX, ret+56(FP)
	RET

lagging:
	CMPL DX, peer_maxWindow(R9)
	JBE  window
	JMP  done
