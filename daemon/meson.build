subdir('engine')
subdir('keeper')
subdir('system')
