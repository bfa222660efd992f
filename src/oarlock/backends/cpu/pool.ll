; The thread pool, and the driver that runs a table of routines on it.
;
; A pool is an array of i64, in lines of eight so that what is written often is on its own line:
;    0 owned         1 threads     2 acquire()    3 release()    4 next worker    5 spins
;    8 ticket: odd while a job is open, and one more for each opening and closing
;   16 workers inside the job
;   24 routine      25 arguments  26 scratch     27 scratch bytes for each thread
;   28 grain        29 fault      30 threads that take part
;   32 + 8 * thread: next item, end item, is asleep, the lock that it sleeps on
;
; Each thread starts on its own range of items, and then takes what is left of the others'.
; So a job never waits for a worker that has not woken yet.

define internal ptr @field(ptr %base, i64 %number) alwaysinline {
  %place = getelementptr i64, ptr %base, i64 %number
  ret ptr %place
}

define internal i64 @get(ptr %base, i64 %number) alwaysinline {
  %place = call ptr @field(ptr %base, i64 %number)
  %value = load atomic i64, ptr %place seq_cst, align 8
  ret i64 %value
}

define internal ptr @get_pointer(ptr %base, i64 %number) alwaysinline {
  %value = call i64 @get(ptr %base, i64 %number)
  %pointer = inttoptr i64 %value to ptr
  ret ptr %pointer
}

define internal void @set(ptr %base, i64 %number, i64 %value) alwaysinline {
  %place = call ptr @field(ptr %base, i64 %number)
  store atomic i64 %value, ptr %place release, align 8
  ret void
}

define internal i64 @add(ptr %base, i64 %number, i64 %amount) alwaysinline {
  %place = call ptr @field(ptr %base, i64 %number)
  %before = atomicrmw add ptr %place, i64 %amount seq_cst
  ret i64 %before
}

define internal i1 @swap(ptr %base, i64 %number, i64 %value) alwaysinline {
  %place = call ptr @field(ptr %base, i64 %number)
  %before = atomicrmw xchg ptr %place, i64 %value seq_cst
  %was_set = icmp ne i64 %before, 0
  ret i1 %was_set
}

define internal ptr @line_of(ptr %pool, i64 %thread) alwaysinline {
  %line = getelementptr [8 x i64], ptr %pool, i64 %thread, i64 32
  ret ptr %line
}

; Run items of the open job until none is left.
define internal void @drain(ptr %pool, i64 %me) noinline {
start:
  %threads = call i64 @get(ptr %pool, i64 30)
  %routine = call ptr @get_pointer(ptr %pool, i64 24)
  %arguments = call ptr @get_pointer(ptr %pool, i64 25)
  %all_scratch = call ptr @get_pointer(ptr %pool, i64 26)
  %scratch_bytes = call i64 @get(ptr %pool, i64 27)
  %grain = call i64 @get(ptr %pool, i64 28)
  %skipped = mul i64 %scratch_bytes, %me
  %scratch = getelementptr i8, ptr %all_scratch, i64 %skipped
  %takes_part = icmp slt i64 %me, %threads
  br i1 %takes_part, label %visit, label %done
visit:
  %owner = phi i64 [%me, %start], [%next_owner, %exhausted]
  %line = call ptr @line_of(ptr %pool, i64 %owner)
  %end = call i64 @get(ptr %line, i64 1)
  br label %claim
claim:
  %first = call i64 @add(ptr %line, i64 0, i64 %grain)
  %has_work = icmp slt i64 %first, %end
  br i1 %has_work, label %work, label %exhausted
work:
  %unclipped = add i64 %first, %grain
  %last = call i64 @llvm.smin.i64(i64 %unclipped, i64 %end)
  %fault = call i64 %routine(ptr %arguments, i64 %first, i64 %last, ptr %scratch)
  %failed = icmp ne i64 %fault, 0
  br i1 %failed, label %report, label %claim
report:
  call void @set(ptr %pool, i64 29, i64 %fault)
  br label %claim
exhausted:
  %following = add i64 %owner, 1
  %wraps = icmp eq i64 %following, %threads
  %next_owner = select i1 %wraps, i64 0, i64 %following
  %finished = icmp eq i64 %next_owner, %me
  br i1 %finished, label %done, label %visit
done:
  ret void
}

define internal i1 @is_new_job(i64 %ticket, i64 %seen) alwaysinline {
  %is_open = trunc i64 %ticket to i1
  %is_unseen = icmp ne i64 %ticket, %seen
  %is_new = and i1 %is_open, %is_unseen
  ret i1 %is_new
}

define void @worker(ptr %pool) {
start:
  %me = call i64 @add(ptr %pool, i64 4, i64 1)
  %line = call ptr @line_of(ptr %pool, i64 %me)
  %spin_limit = call i64 @get(ptr %pool, i64 5)
  br label %idle
idle:
  %seen = phi i64 [0, %start], [%ticket, %leave], [%seen, %sleep], [%seen, %stay_awake]
  br label %poll
poll:
  %spins = phi i64 [0, %idle], [%more_spins, %spin]
  %ticket = call i64 @get(ptr %pool, i64 8)
  %has_job = call i1 @is_new_job(i64 %ticket, i64 %seen)
  br i1 %has_job, label %enter, label %spin
spin:
  call void @relax()
  %more_spins = add i64 %spins, 1
  %is_patient = icmp slt i64 %more_spins, %spin_limit
  br i1 %is_patient, label %poll, label %announce_sleep
announce_sleep:
  %ignored = call i1 @swap(ptr %line, i64 2, i64 1)
  %latest = call i64 @get(ptr %pool, i64 8)
  %just_opened = call i1 @is_new_job(i64 %latest, i64 %seen)
  br i1 %just_opened, label %stay_awake, label %sleep
stay_awake:
  ; If the flag is gone, the caller has taken it and releases the lock, which must be taken again.
  %had_flag = call i1 @swap(ptr %line, i64 2, i64 0)
  br i1 %had_flag, label %idle, label %sleep
sleep:
  %acquire = call ptr @get_pointer(ptr %pool, i64 2)
  %lock = call ptr @get_pointer(ptr %line, i64 3)
  %acquired = call i32 %acquire(ptr %lock, i32 1)
  br label %idle
enter:
  ; The caller closes a job and then waits for those inside, so one who sees it open from inside
  ; can trust its fields.
  %inside = call i64 @add(ptr %pool, i64 16, i64 1)
  %now = call i64 @get(ptr %pool, i64 8)
  %still_open = icmp eq i64 %now, %ticket
  br i1 %still_open, label %help, label %leave
help:
  call void @drain(ptr %pool, i64 %me)
  br label %leave
leave:
  %left = call i64 @add(ptr %pool, i64 16, i64 -1)
  br label %idle
}

; Run the job in the pool's fields, and return its fault.
define internal i64 @share(ptr %pool, i64 %begin, i64 %stop, i64 %most_threads) {
start:
  %items = sub i64 %stop, %begin
  %all_threads = call i64 @get(ptr %pool, i64 1)
  %threads = call i64 @llvm.smin.i64(i64 %all_threads, i64 %most_threads)
  call void @set(ptr %pool, i64 29, i64 0)
  call void @set(ptr %pool, i64 30, i64 %threads)
  br label %deal
deal:
  %thread = phi i64 [0, %start], [%next_thread, %deal]
  %first = phi i64 [%begin, %start], [%end, %deal]
  %next_thread = add i64 %thread, 1
  %scaled = mul i64 %items, %next_thread
  %dealt = udiv i64 %scaled, %threads
  %end = add i64 %begin, %dealt
  %line = call ptr @line_of(ptr %pool, i64 %thread)
  call void @set(ptr %line, i64 0, i64 %first)
  call void @set(ptr %line, i64 1, i64 %end)
  %has_more = icmp slt i64 %next_thread, %threads
  br i1 %has_more, label %deal, label %open
open:
  %opened = call i64 @add(ptr %pool, i64 8, i64 1)
  br label %check
check:
  %worker = phi i64 [1, %open], [%next_worker, %checked]
  %worker_line = call ptr @line_of(ptr %pool, i64 %worker)
  %is_asleep = call i1 @swap(ptr %worker_line, i64 2, i64 0)
  br i1 %is_asleep, label %wake, label %checked
wake:
  %release = call ptr @get_pointer(ptr %pool, i64 3)
  %lock = call ptr @get_pointer(ptr %worker_line, i64 3)
  call void %release(ptr %lock)
  br label %checked
checked:
  %next_worker = add i64 %worker, 1
  %has_workers = icmp slt i64 %next_worker, %threads
  br i1 %has_workers, label %check, label %work
work:
  call void @drain(ptr %pool, i64 0)
  %closed = call i64 @add(ptr %pool, i64 8, i64 1)
  br label %wait
wait:
  call void @relax()
  %inside = call i64 @get(ptr %pool, i64 16)
  %is_busy = icmp ne i64 %inside, 0
  br i1 %is_busy, label %wait, label %done
done:
  %fault = call i64 @get(ptr %pool, i64 29)
  ret i64 %fault
}

; Run a table of routines on a tuple of NumPy arrays, the last of which is the scratch memory.
;
; The table begins with the number of routines, the most arguments that one has, and the item that
; they begin at. Then for each:
;   address, items, grain (0 for one thread), scratch offset, scratch bytes for each thread,
;   the number of arguments, and for each argument an array's number (or -1) and an offset.
; The result is 0, or 256 times the number of the routine that failed plus its fault.
define i64 @drive(ptr %pool, ptr %table, ptr %arrays, i64 %scratch_number, i64 %most_threads) {
start:
  %count = call i64 @get(ptr %table, i64 0)
  %most = call i64 @get(ptr %table, i64 1)
  %begin = call i64 @get(ptr %table, i64 2)
  %arguments = alloca i64, i64 %most
  %all_scratch = call i64 @address_of(ptr %arrays, i64 %scratch_number)
  %first_entry = call ptr @field(ptr %table, i64 3)
  br label %routine
routine:
  %number = phi i64 [0, %start], [%next_number, %succeeded]
  %entry = phi ptr [%first_entry, %start], [%next_pair, %succeeded]
  %argument_count = call i64 @get(ptr %entry, i64 5)
  %first_pair = call ptr @field(ptr %entry, i64 6)
  br label %argument
argument:
  %position = phi i64 [0, %routine], [%next_position, %resolved]
  %pair = phi ptr [%first_pair, %routine], [%next_pair, %resolved]
  %array = call i64 @get(ptr %pair, i64 0)
  %is_array = icmp sge i64 %array, 0
  br i1 %is_array, label %look_up, label %resolved
look_up:
  %data = call i64 @address_of(ptr %arrays, i64 %array)
  br label %resolved
resolved:
  %base = phi i64 [0, %argument], [%data, %look_up]
  %offset = call i64 @get(ptr %pair, i64 1)
  %value = add i64 %base, %offset
  call void @set(ptr %arguments, i64 %position, i64 %value)
  %next_pair = call ptr @field(ptr %pair, i64 2)
  %next_position = add i64 %position, 1
  %has_arguments = icmp slt i64 %next_position, %argument_count
  br i1 %has_arguments, label %argument, label %launch
launch:
  %items = call i64 @get(ptr %entry, i64 1)
  %grain = call i64 @get(ptr %entry, i64 2)
  %scratch_offset = call i64 @get(ptr %entry, i64 3)
  %scratch = add i64 %all_scratch, %scratch_offset
  %is_small = icmp eq i64 %grain, 0
  %has_no_help = icmp slt i64 %most_threads, 2
  %stays_here = or i1 %is_small, %has_no_help
  br i1 %stays_here, label %alone, label %take_pool
take_pool:
  %was_owned = call i1 @swap(ptr %pool, i64 0, i64 1)
  br i1 %was_owned, label %alone, label %together
together:
  %address = call i64 @get(ptr %entry, i64 0)
  %arguments_address = ptrtoint ptr %arguments to i64
  %scratch_bytes = call i64 @get(ptr %entry, i64 4)
  call void @set(ptr %pool, i64 24, i64 %address)
  call void @set(ptr %pool, i64 25, i64 %arguments_address)
  call void @set(ptr %pool, i64 26, i64 %scratch)
  call void @set(ptr %pool, i64 27, i64 %scratch_bytes)
  call void @set(ptr %pool, i64 28, i64 %grain)
  %shared_fault = call i64 @share(ptr %pool, i64 %begin, i64 %items, i64 %most_threads)
  call void @set(ptr %pool, i64 0, i64 0)
  br label %ran
alone:
  %function = call ptr @get_pointer(ptr %entry, i64 0)
  %own_scratch = inttoptr i64 %scratch to ptr
  %own_fault = call i64 %function(ptr %arguments, i64 %begin, i64 %items, ptr %own_scratch)
  br label %ran
ran:
  %fault = phi i64 [%shared_fault, %together], [%own_fault, %alone]
  %has_failed = icmp ne i64 %fault, 0
  br i1 %has_failed, label %failed, label %succeeded
succeeded:
  %next_number = add i64 %number, 1
  %has_routines = icmp slt i64 %next_number, %count
  br i1 %has_routines, label %routine, label %done
failed:
  %shifted = shl i64 %number, 8
  %status = or i64 %shifted, %fault
  ret i64 %status
done:
  ret i64 0
}

; The data pointer is an array's first field. Reading it here saves Python a microsecond for each.
define internal i64 @address_of(ptr %tuple, i64 %number) alwaysinline {
  %items = getelementptr i8, ptr %tuple, i64 $TUPLE_HEADER
  %array = call ptr @get_pointer(ptr %items, i64 %number)
  %fields = getelementptr i8, ptr %array, i64 $OBJECT_HEADER
  %data = call i64 @get(ptr %fields, i64 0)
  ret i64 %data
}

define internal void @relax() alwaysinline {
  $RELAX
  ret void
}
