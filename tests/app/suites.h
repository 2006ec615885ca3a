#pragma once

void add_loop_tests (void);
void add_model_tests (void);
void add_page_tests (void);
void add_input_tests (void);
void add_shape_tests (void);
void add_file_tests (void);
void add_recording_tests (void);
void add_endurance_tests (void);
