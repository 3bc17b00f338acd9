if(NOT TARGET nvml_header)
  return()
endif()

set(refusals ${CMAKE_CURRENT_BINARY_DIR}/refusals.c)
add_custom_command(
  OUTPUT ${refusals}
  COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/refusals.py
          ${TELEKERN_NVML_INCLUDE}/nvml.h ${refusals}
  DEPENDS refusals.py ${TELEKERN_NVML_INCLUDE}/nvml.h
  VERBATIM)

add_library(telekern_nvml SHARED devices.c library.c load.c ${refusals})
target_link_libraries(telekern_nvml PRIVATE tk_survey nvml_header)
target_link_options(telekern_nvml PRIVATE LINKER:--exclude-libs,ALL,-Bsymbolic-functions)
set_target_properties(telekern_nvml PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${drop_in_folder})
