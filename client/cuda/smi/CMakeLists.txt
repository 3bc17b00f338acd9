add_executable(nvidia-smi fields.c main.c overview.c)
target_link_libraries(nvidia-smi PRIVATE tk_survey telekern)
set_target_properties(nvidia-smi PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${drop_in_folder}/bin)
